# shellcheck shell=bash
# `./dev systems`: builds and tests the last commit on systems other than this one. docs/systems.md describes each.

work=${PVISOR_SYSTEMS_DIR:-$PWD/build/systems}
mkdir -p "$work"
systems=("$@")
(($#)) || systems=(newest debian13 arm64)
status=0
for system in "${systems[@]}"; do
  [[ -f tests/systems/$system.sh ]] || { echo "There is no system called $system." >&2 && exit 2; }
  # The newest compiler's warnings are what this is for.
  if PVISOR_WERROR=ON bash "tests/systems/$system.sh" "$work/$system" 2>&1 | tee "$work/$system.log"; then
    echo "$system: passed"
  else
    echo "$system: failed; see $work/$system.log" && status=1
  fi
done
exit $status
