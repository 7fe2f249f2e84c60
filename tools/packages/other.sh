# shellcheck shell=bash
# Any other system. Nothing is installed, so nothing asks for a password.

# shellcheck disable=SC2034 # setup.sh reads it.
packages=([tools]='' [libraries]='' [git]='' [vm]='' [demo]='' [test]='' [large_test]='' [node]='' [lint]='')

[[ -f build/release/build.ninja ]] || cat >&2 <<'END'
./dev installs packages on Debian 12 and later, Ubuntu 24.04 and later, Fedora and Arch. Here, install these yourself:

  To build    GCC 12 or later with static C and C++ libraries, CMake 3.21 or later, Ninja, pkg-config and git
  Libraries   Boost 1.81 or later with URL, c-ares, fmt 9.1 or later, GoogleTest, libgit2, libidn2, libpsl, libseccomp,
              nghttp2, nlohmann/json 3.11 or later, OpenSSL 3, spdlog, toml++ and zlib, each with its headers
  For VMs     QEMU 7.2 or later, virtiofsd, and a kernel that you can read
  The demo    curl and Python 3
  The tests   What tools/packages/apt.sh lists

END
