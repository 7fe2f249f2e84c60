#!/usr/bin/env bash
# arm64.sh FOLDER [FILTER]: cross-builds for arm64, boots this release of Debian for it under emulation, and runs the
# tests there. User-mode emulation would not do, since it has no seccomp.
set -euo pipefail
source tools/setup.sh
root=$1/root build=$1/build
filter=${2:-'Conformance/*/netns:Conformance/*/seccomp:SystemTest.VmFetchesOneAllowedUrl'}

make_root() {
  # shellcheck disable=SC1091 # It is the system's.
  source /etc/os-release
  local wanted="${packages[libraries]} ${packages[git]} ${packages[demo]} ${packages[test]} ${packages[node]}
    apt bash cmake coreutils dash default-jdk-headless diffutils findutils grep gzip hostname kmod libc-bin linux-image-arm64 mawk mount
    ncurses-base perl qemu-system-arm sed tar util-linux xz-utils zstd $virtiofsd base-files base-passwd"
  # Unpacked and not configured, which would take the emulator a long time.
  as_root mmdebstrap --quiet --variant=extract --architectures=arm64 "--include=${wanted//$'\n'/}" \
    --hook-dir=/usr/share/mmdebstrap/hooks/merged-usr "$VERSION_CODENAME" "$root.new"
  as_root chown -R "$EUID" "$root.new"
  cd "$root.new"
  # The cross compiler would follow these out of the root.
  find usr/lib/aarch64-linux-gnu -type l -lname '/*' -exec sh -c 'for link; do ln -sfrn ".$(readlink "$link")" "$link"; done' sh {} +
  cp usr/share/base-passwd/passwd.master etc/passwd
  cp usr/share/base-passwd/group.master etc/group
  cp usr/share/libc-bin/nsswitch.conf etc/
  cat usr/share/ca-certificates/mozilla/* >etc/ssl/certs/ca-certificates.crt
  for link in awk:mawk nc:nc.openbsd which:which.debianutils fakeroot:fakeroot-sysv; do
    ln -s "${link#*:}" "usr/bin/${link%:*}"
  done
  ln -s ../lib/jvm/default-java/bin/java usr/bin/
  rm -r var/run && ln -s ../run var/run
  /usr/bin/python3 -m compileall -qq -s . -p / usr/lib/python3* || true
  depmod -b . "$(ls lib/modules)"
  mkdir -p "$1/kernel/lib"
  cp -r boot "$1/kernel/" && cp -r lib/modules "$1/kernel/lib/"
  mv "$root.new" "$root"
}

cross_build() {
  local musl=$root/usr/lib/aarch64-linux-musl
  mkdir -p "$build/tools"
  sed "s,/usr/,$root/usr/,g" "$musl/musl-gcc.specs" >"$build/tools/musl.specs"
  printf '#!/bin/sh\nexec aarch64-linux-gnu-gcc -specs %q "$@"\n' "$build/tools/musl.specs" >"$build/tools/musl-gcc"
  chmod +x "$build/tools/musl-gcc"
  export PATH=$build/tools:$PATH GOARCH=arm64 PKG_CONFIG_SYSROOT_DIR=$root
  export PKG_CONFIG_LIBDIR=$root/usr/lib/aarch64-linux-gnu/pkgconfig
  cmake --preset release -B "$build" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 "-DCMAKE_SYSROOT=$root" \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DMOLD=OFF \
    -DCMAKE_FIND_ROOT_PATH_MODE_{LIBRARY,INCLUDE,PACKAGE}=ONLY "-DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64;-L;$root" \
    -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER "-DPVISOR_KERNEL_DIR=$1/kernel" >/dev/null
  ninja -C "$build" -j "$(nproc)" all tests in_world
}

# The guest has the sources and the build where they are here, since the tests know those paths.
make_disk() {
  rm -rf "$1/initramfs" "$1/disk" "$root$PWD" "$root$1"
  mkdir -p "$1/initramfs" "$root$PWD/build/deps" "$root$build"
  git ls-files -z --cached --others --exclude-standard | cpio --quiet -0pdm "$root$PWD"
  cp -a "$deps"/{lwip,models} "$1/kernel" "$root$PWD/build/deps/"
  deps=$root$PWD/build/deps npm_config_cpu=arm64 install_npm_packages tools
  cp -al "$1/kernel" "$root$1/"
  tar -C "$build" --exclude='*.[oa]' --exclude=go-cache -c . | tar -C "$root$build" -x
  printf 'build=%q filter=%q\n' "$build" "$filter" >"$root/etc/guest-job"
  cp tests/systems/arm64_guest.sh "$root/sbin/guest-job"
  # Root's files, whoever owns them here.
  # shellcheck disable=SC2016 # The inner shell expands these.
  fakeroot sh -c 'chown -R 0:0 "$0" && mkfs.ext4 -q -d "$0" "$1" 8G' "$root" "$1/disk"

  cp "$root/bin/busybox" "$1/initramfs/"
  bash tests/world/scripts/copy_modules.sh "$root" "$1/initramfs/modules" virtio_mmio virtio_blk crc32c ext4
  cat >"$1/initramfs/init" <<'END'
#!/busybox sh
for module in /modules/*; do /busybox insmod $module; done
/busybox mount -t devtmpfs dev /dev
/busybox mount -t ext4 /dev/vda /root
exec /busybox switch_root /root /bin/bash /sbin/guest-job
END
  chmod +x "$1/initramfs/init"
  (cd "$1/initramfs" && find . | cpio --quiet -o -H newc >../initrd)
}

need tools cross
mkdir -p "$deps" "$1" && fetch_lwip
command -v npm >/dev/null || need node
install_test_tools
[[ -d $root ]] || (make_root "$1")
(cross_build "$1")
make_disk "$1"
# A guest with one processor for each share of the tests. Under emulation that is much quicker than one with several.
rm -f "$1"/console-*
for ((shard = 0; shard < $(nproc); shard++)); do
  qemu-system-aarch64 -machine virt -cpu cortex-a72 -m 4G -nic none -nographic -no-reboot \
    -kernel "$1"/kernel/boot/vmlinuz-* -initrd "$1/initrd" \
    -append "quiet panic=-1 mitigations=off norandmaps init_on_alloc=0 GTEST_TOTAL_SHARDS=$(nproc) GTEST_SHARD_INDEX=$shard" \
    -drive "if=none,id=disk,format=raw,snapshot=on,file=$1/disk" -device virtio-blk-device,drive=disk </dev/null |
    tee "$1/console-$shard" | sed -u "s/^/$shard: /" &
done
wait
(($(cat "$1"/console-* | grep -c '^the guest passed') == $(nproc)))
