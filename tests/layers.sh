#!/usr/bin/env bash
# Fails if a folder includes a header of one that src/CMakeLists.txt does not put below it.
set -euo pipefail
cd "$(dirname "$0")/.."
declare -A below
status=0
while read -r folder uses; do
  below[$folder]=" $folder "
  for used in $uses; do
    [[ $used != pvisor_* ]] || below[$folder]+=${below[${used#pvisor_}]?"$folder names $used, which is not above it in the file"}
  done
  while IFS=: read -r file header; do
    [[ ${below[$folder]} == *" ${header##*/} "* ]] || { echo "$file may not include from ${header##*/}" >&2; status=1; }
  done < <(grep -rHo '#include "pvisor/[a-z]*' "src/$folder" "include/pvisor/$folder")
done < <(tr '\n' ' ' <src/CMakeLists.txt | grep -o ' pvisor_folder([^)]*' | cut -d'(' -f2)
if grep -rl '<lwip/' src include | grep -vx src/stack/tcp.cpp; then echo 'only src/stack/tcp.cpp may see lwIP' >&2; status=1; fi
exit $status
