# shellcheck shell=bash
# Fedora.

declare -A qemu=([x86_64]=qemu-system-x86-core [aarch64]=qemu-system-aarch64-core)

# shellcheck disable=SC2034 # setup.sh reads it.
packages=(
  [tools]='gcc-c++ cmake ninja-build pkgconf-pkg-config ccache mold glibc-static libstdc++-static'
  [libraries]='boost-devel boost-static c-ares-devel fmt-devel gmock-devel gtest-devel json-devel libgit2-devel
    libidn2-devel libnghttp2-devel libpsl-devel libseccomp-devel openssl-devel spdlog-devel tomlplusplus-devel
    zlib-devel'
  [git]=git-core
  [vm]="${qemu[$(uname -m)]} virtiofsd kmod xz zstd"
  [demo]='curl python3'
  [test]='bind-utils bubblewrap busybox dnsmasq e2fsprogs fakeroot file fish gnupg2 iproute libasan libubsan musl-gcc
    musl-libc-static netcat nftables nghttp2 nginx openssh-server openssl procps-ng python3-grpcio python3-h2
    python3-httpx python3-pip python3-requests python3-websockets squid strace tinyproxy tmux wget zsh'
  [large_test]='cargo chromium golang podman runc wireshark-cli'
  [node]='nodejs npm'
  [lint]='clang-tools-extra python3-flake8 ShellCheck golang'
)

is_installed() { rpm -q --quiet --whatprovides "$1"; }

install_packages() { as_root dnf install -y -q --setopt=install_weak_deps=False "$@"; }
