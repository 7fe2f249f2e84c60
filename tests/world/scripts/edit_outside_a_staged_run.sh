#!/bin/bash
# edit_outside_a_staged_run.sh SEED: changes files during a staged run and after it, and then applies what it can.
# Prints "refused" or "applied", and every outside edit that is lost.
set -e
mkdir "tree$1"
cd "tree$1"
random_file_operations.py "$1" 150
mkfifo "../done$1"
pvisor run --quiet --stage sh -c "random_file_operations.py 9$1 $(($1 % 3 * 6 + 2)); echo; read -r line" 2>/dev/null <>"../done$1" | {
  read -r
  random_file_operations.py "8$1" 3 outside
  echo >"../done$1"
}
random_file_operations.py "7$1" 3 outside
random_file_operations.py list >../before
if pvisor apply >/dev/null 2>&1; then
  echo applied
  random_file_operations.py list | grep -vFxf - <(grep outside ../before) || true
else
  (($? == 1))
  echo refused
  random_file_operations.py list | diff ../before -
fi
