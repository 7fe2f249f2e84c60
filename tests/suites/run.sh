#!/usr/bin/env bash
# run.sh python|go|vm...: runs other projects' own tests with and without pvisor, and lists each test whose result differs.
# shellcheck source=tests/world/prelude.sh
source "$WORLD/kit/prelude.sh"

# python_results MODULE...: where the kernel has no UDP-Lite, its tests crash the runner.
python_results() {
  "${behind[@]}" /usr/bin/python3 -m test --timeout 600 --junit-xml results.xml -j4 --ignore '*UDPLITE*' "$@" &>>log
  /usr/bin/python3 -c 'import xml.etree.ElementTree as tree
for case in tree.parse("results.xml").iter("testcase"):
    print(case.get("name"), next((item.tag for item in case if item.tag in ("error", "failure", "skipped")), "passed"))'
  rm results.xml
}

# go_results PACKAGE...
go_results() {
  for package; do
    [[ -e ${package//\//-}.test ]] || go test -c -o "${package//\//-}.test" "$package" >&2
    "${behind[@]}" env -C "$(go env GOROOT)/src/$package" "$PWD/${package//\//-}.test" -test.short -test.v -test.timeout 5m 2>&1 |
      tee -a log | awk -v package="$package" '$1 == "---" { print package "." $3, $2 == "PASS:" ? "passed" : tolower($2) }'
  done
}

# compare DRIVERS FUNCTION ARGUMENT...
compare() {
  local driver behind=()
  "${@:2}" | sort -u >outside
  grep -q ' passed$' outside || { echo "none of ${*:3} passes outside" && tail log && exit 1; }
  for driver in $1; do
    behind=(env "PVISOR_DRIVER=$driver" pvisor run --quiet)
    [[ $driver != vm ]] || behind=(pvisor run --quiet --vm --cpu 2)
    "${@:2}" | sort -u >inside
    grep ' passed$' outside | cut -d' ' -f1 | comm -23 - <(grep ' passed$' inside | cut -d' ' -f1) >differences
    echo "== ${*:3} under $driver: $(wc -l <differences) of the $(grep -c ' passed$' outside) that pass outside do not"
    join -a1 differences inside
  done
}

export LC_COLLATE=C
(($#)) || set -- python go vm
for part; do
  case $part in
    python) compare 'netns seccomp' python_results test_{socket,asyncio,ssl,subprocess,multiprocessing_fork} ;;
    go) compare 'netns seccomp' go_results net net/http ;;
    vm) compare vm python_results test_socket && compare vm go_results net ;;
    *) compare "${DRIVERS:-netns seccomp}" python_results "$part" ;;
  esac
done
