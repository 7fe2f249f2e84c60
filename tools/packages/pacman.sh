# shellcheck shell=bash
# Arch, and the systems that are made from it.

declare -A qemu=([x86_64]=qemu-system-x86 [aarch64]=qemu-system-aarch64)

# shellcheck disable=SC2034 # setup.sh reads it.
packages=(
  [tools]='gcc cmake ninja pkgconf ccache mold'
  [libraries]='boost c-ares fmt gtest libgit2 libidn2 libnghttp2 libpsl libseccomp nlohmann-json openssl spdlog
    tomlplusplus zlib'
  [git]=git
  [vm]="${qemu[$(uname -m)]} virtiofsd kmod xz zstd"
  [demo]='curl python'
  [test]='bind bubblewrap busybox dnsmasq e2fsprogs fakeroot file fish gnupg iproute2 microsocks musl nftables nginx
    openbsd-netcat openssh procps-ng python-grpcio python-h2 python-httpx python-pip python-requests python-websockets
    squid strace tinyproxy tmux wget zsh'
  [large_test]='chromium go gradle podman runc rust wireshark-cli'
  [node]='nodejs npm'
  [lint]='clang flake8 shellcheck go'
)

is_installed() { pacman -T "$1" >/dev/null; }

# Without -y: new lists with old packages can break the system, and a whole upgrade is the user's to start.
install_packages() { as_root pacman -S --needed --noconfirm "$@"; }
