# shellcheck shell=bash
# Debian 12 and later, and Ubuntu 24.04 and later.

# shellcheck disable=SC1091 # It is the system's.
release=$(source /etc/os-release && echo "$ID-${VERSION_ID:-}")
architecture=$(dpkg --print-architecture)

boost='libboost-dev libboost-url-dev' virtiofsd=virtiofsd browser=chromium kernel=linux-image-$architecture
case $release in
  debian-12) boost='libboost1.81-dev libboost-url1.81-dev' virtiofsd='' ;; # Its QEMU brings one.
  ubuntu-*) browser='' kernel=linux-image-virtual ;;                        # Its Chromium is a snap.
esac
declare -A qemu=([amd64]=qemu-system-x86 [arm64]=qemu-system-arm)

# shellcheck disable=SC2034 # setup.sh reads it.
packages=(
  [tools]='g++ cmake ninja-build pkg-config ccache mold xz-utils'
  [libraries]="$boost libc-ares-dev libgit2-dev libidn2-dev libnghttp2-dev libpsl-dev libseccomp-dev libspdlog-dev
    libssl-dev libtomlplusplus-dev nlohmann-json3-dev zlib1g-dev libgtest-dev libgmock-dev"
  [git]='git ca-certificates'
  [vm]="${qemu[$architecture]} $virtiofsd kmod zstd"
  [demo]='curl python3'
  [test]='bind9-dnsutils bubblewrap busybox-static dnsmasq-base e2fsprogs fakeroot file fish gnupg iproute2 microsocks
    musl-tools netbase netcat-openbsd nftables nghttp2-client nginx-light openssh-server openssl procps python3-grpcio
    python3-h2 python3-httpx python3-pip python3-pyftpdlib python3-requests python3-websockets squid strace systemd
    tinyproxy-bin tmux wget zsh'
  [large_test]="cargo $browser golang-go gradle podman runc tshark"
  [node]='nodejs npm'
  [lint]='clang-format clang-tidy flake8 shellcheck golang-go'
  [bench]='haproxy iperf3 mitmproxy passt python3-pip-whl python3-setuptools-whl wrk'
  [rust]=rustc
  [fuzz]='clang libclang-rt-dev llvm'
  [package]='dpkg-dev file'
  [systems]='mmdebstrap'
  [cross]='cpio e2fsprogs fakeroot g++-aarch64-linux-gnu kmod python3 golang-go qemu-system-arm qemu-user'
)
# shellcheck disable=SC2034
[[ $release != debian-12 ]] || packages['suites']=libpython3.11-testsuite # The known differences are for this one.

is_installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

install_packages() {
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

debian_mirror() {
  # shellcheck disable=SC2016 # The dollar sign is apt's.
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p
}

# unpack_debians_lwip FOLDER: from the system's mirror, which a closed network may reach when it reaches nothing else.
unpack_debians_lwip() (
  [[ $release == debian-* ]] || return
  [[ -n $(debian_mirror) ]] || as_root apt-get update -qq
  state=$(mktemp -d)
  trap 'rm -r "$state"' EXIT
  cd "$state" && mkdir -p lists/partial cache "$1" || return
  echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(debian_mirror) trixie main" >sources.list
  apt=(apt-get -qq -o Dir::Etc::SourceParts=/dev/null -o "Dir::Etc::SourceList=$state/sources.list"
    -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state/cache" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update && "${apt[@]}" source --download-only lwip &&
    tar -C "$1" --strip-components=1 -xf lwip_2.2.1*.orig.tar.xz
)

# unpack_kernel FOLDER: installing the package instead would change how this machine boots.
unpack_kernel() (
  depends() { apt-cache depends "$1" 2>/dev/null | awk -v name="$2" '$1 == "Depends:" && $2 ~ name {print $2}'; }
  [[ -n $(depends "$kernel" ^linux-image) ]] || as_root apt-get update -qq
  image=$(depends "$kernel" ^linux-image | sed -n 1p)
  mapfile -t parts < <(depends "$image" '^linux-(modules|binary)-')
  state=$(mktemp -d "$1.XXXXXX")
  trap 'rm -r "$state"' EXIT
  cd "$state" && apt-get -qq -o "APT::Sandbox::User=$(id -un)" download "$image" "${parts[@]}" || return
  for package in *.deb; do dpkg-deb -x "$package" root || return; done
  [[ -d root/lib/modules ]] || { mkdir -p root/lib && mv root/usr/lib/modules root/lib/; }
  depmod -b root "${image#linux-image-}" && chmod -R a+rX root && mv root "$1"
)
