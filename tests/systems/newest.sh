#!/usr/bin/env bash
# newest.sh FOLDER: builds everything with conda-forge's newest compiler and libraries, and runs the unit and stack tests.
set -euo pipefail
source tools/setup.sh
prefix=$1/prefix build=$1/build
platform=linux-$(uname -m | sed s/x86_64/64/)

mkdir -p "$deps" && fetch_lwip
if [[ ! -d $prefix ]]; then
  micromamba create -qy -p "$prefix" -c conda-forge "gxx_$platform" "sysroot_$platform>=2.36" cmake ninja pkg-config \
    c-ares fmt gmock gtest libboost-devel libgit2 libidn2 libnghttp2 libpsl libseccomp nlohmann_json openssl tomlplusplus zlib
  # Only its headers are used, and resolving its dependencies may hold fmt back.
  micromamba install -qy -p "$prefix" -c conda-forge --no-deps 'spdlog>=1.15'
fi
micromamba list -p "$prefix" | grep -E ' (gxx_linux[^ ]*|libboost|fmt|c-ares|spdlog|openssl) '
# The programs run on the C library that they were built with, which may be newer than this machine's.
libc=$(echo "$prefix"/*/sysroot/lib64)
micromamba run -p "$prefix" cmake --preset release -B "$build" "-DCMAKE_PREFIX_PATH=$prefix" \
  "-DCMAKE_CXX_STANDARD_LIBRARIES=-Wl,-rpath,$libc,--dynamic-linker,$(echo "$libc"/ld-linux-*)" >/dev/null
micromamba run -p "$prefix" ninja -k0 -C "$build" -j "$(nproc)" all unit_tests stack_tests
for program in unit_tests stack_tests; do "$build/bin/$program" --gtest_brief=1; done
