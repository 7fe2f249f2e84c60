#!/bin/bash
# copy_modules.sh ROOT FOLDER MODULE...: unpacks those modules of the kernel under ROOT, and all that they need, into a
# new folder. The names of the files sort in the order in which to load them.
set -euo pipefail
mkdir -p "$2"
place=10
for module in $(modprobe -d "$1" -S "$(ls "$1/lib/modules")" --show-depends -a "${@:3}" |
  awk '$1 == "insmod" && !seen[$2]++ {print $2}'); do
  place=$((place + 1))
  xz -dcf "$module" | zstd -dcf >"$2/$place"
done
