# shellcheck shell=bash
# Gets what ./dev's commands need: the system's packages, lwIP's source and a kernel for VMs.

deps=$PWD/build/deps
export PATH=$PATH:/usr/sbin:/sbin

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# The file of tools/packages for this system. Each defines `packages`, `is_installed` and `install_packages`.
package_family() (
  # shellcheck disable=SC1091 # It is the system's.
  source /etc/os-release
  local release=${VERSION_ID:-999} # Those that roll have none.
  case $ID/${ID_LIKE:-} in
    debian/*) ((${release%%.*} >= 12)) && echo apt ;;
    ubuntu/*) ((${release%%.*} >= 24)) && echo apt ;;
    fedora/*) echo dnf ;;
    arch/* | */arch) echo pacman ;;
    *) false ;;
  esac || echo other
)

family=$(package_family)
declare -A packages
# shellcheck source=tools/packages/apt.sh
source "tools/packages/$family.sh"

# need GROUP...: installs what is missing of these groups of packages.
need() {
  local missing=() group package
  for group; do
    [[ -v packages[$group] ]] || { echo "./dev has no packages for \"$group\" on this system. Run this command on Debian 12." >&2 && return 1; }
    for package in ${packages[$group]}; do is_installed "$package" || missing+=("$package"); done
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  install_packages "${missing[@]}"
}

# CMake checks the files against their hash, wherever they came from.
fetch_lwip() {
  [[ -d $deps/lwip ]] && return
  rm -rf "$deps/lwip.new"
  if [[ -v LWIP_GIT_URL || $family != apt ]] || ! unpack_debians_lwip "$deps/lwip.new"; then
    need git
    git -c advice.detachedHead=false clone -q --depth 1 --branch STABLE-2_2_1_RELEASE \
      "${LWIP_GIT_URL:-https://github.com/lwip-tcpip/lwip}" "$deps/lwip.new"
  fi
  mv "$deps/lwip.new" "$deps/lwip"
}

# The host drivers need none of this. Only apt's systems need a kernel fetched: the others' own can be read, and has
# the drivers.
prepare_for_vms() {
  need vm && { [[ $family != apt || -d $deps/kernel ]] || unpack_kernel "$deps/kernel"; } ||
    echo "Building without what VMs need. \`pvisor doctor\` will say what is missing." >&2
}

install_npm_packages() {
  mkdir -p "$deps/$1"
  cmp -s "tests/world/$1/package-lock.json" "$deps/$1/installed" && return
  cp "tests/world/$1"/package*.json "$deps/$1/"
  (cd "$deps/$1" && npm ci --silent --no-audit --no-fund --ignore-scripts && cp package-lock.json installed)
}

# The model makers' SDKs, with the mock that is compiled against their types, and the tools that Debian lacks.
install_test_tools() {
  install_npm_packages models
  cp tests/world/models/{*.ts,tsconfig.json} "$deps/models/"
  (cd "$deps/models" && node_modules/.bin/tsc)
  install_npm_packages tools
  # Without uv, its tests are skipped.
  if command -v micromamba >/dev/null && [[ ! -d $deps/uv ]]; then micromamba create -qy -p "$deps/uv" -c conda-forge uv; fi
}

# The coding agents, a real npm registry and newer runtimes. Without them, their tests are skipped.
install_clients() {
  install_npm_packages clients
  (cd "$deps/clients/node_modules/@anthropic-ai/claude-code" && node install.cjs)
  [[ -d $deps/runtimes ]] || micromamba create -qy -p "$deps/runtimes" -c conda-forge \
    bun deno go-nocgo httpx nodejs=22 python=3.13 requests rust
}
