#!/usr/bin/env bash
# Fails if a folder includes a header of one that src/CMakeLists.txt does not put below it, if one process's folder
# builds on another's, if a folder has grown too large, or if a library is seen outside the file that wraps it.
set -euo pipefail
cd "$(dirname "$0")/.."

longest_folder=1500
status=0
complain() {
  echo "$*" >&2
  status=1
}

declare -A below
while read -r folder uses; do
  below[$folder]=" $folder "
  for used in $uses; do
    [[ $used == pvisor_* ]] || continue
    used=${used#pvisor_}
    [[ $used != */* || ${used%/*} == "${folder%/*}" ]] || complain "$folder may not use $used, which is another process's"
    below[$folder]+=${below[$used]?"$folder names $used, which is not above it in the file"}
  done
  places=()
  for place in {src,include/pvisor}/"$folder"; do [[ ! -d $place ]] || places+=("$place"); done
  while IFS=: read -r file header; do
    header=${header#*pvisor/}
    [[ ${below[$folder]} == *" ${header%/*} "* ]] || complain "$file may not include $header"
  done < <(grep -rHo '#include "pvisor/[^"]*' "${places[@]}")
  lines=$(find "${places[@]}" -type f -exec cat {} + | wc -l)
  ((lines <= longest_folder)) || complain "$folder has $lines lines; split it by job"
done < <(tr '\n' ' ' <src/CMakeLists.txt | grep -o ' pvisor_folder([^)]*' | cut -d'(' -f2)

only_in() {
  local pattern=$1 file
  shift
  while read -r file; do
    [[ " $* " == *" $file "* ]] || complain "only $* may use $pattern, and $file does"
  done < <(grep -rlE "$pattern" src include)
}
only_in '#include "\.\./' none
only_in '<lwip/' src/engine/stack/tcp.cpp
only_in '::detail|/detail/' src/event/watch.cpp src/base/compiled_fmt.cpp
only_in '_u\._ext' src/launcher/host/resolv_conf.cpp
only_in '__x86_64__|__aarch64__|__builtin_ia32' include/pvisor/processor/{processor,x86_64}.hpp
exit $status
