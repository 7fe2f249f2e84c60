#!/bin/bash
# compare_staged_and_direct.sh SEED [FLAG...]: prints how the trees differ, and "same" if they don't.
set -e
for way in direct staged; do
  mkdir "$way$1"
  (cd "$way$1" && random_file_operations.py "$1" 120)
done
(cd "direct$1" && random_file_operations.py "9$1" 80 && random_file_operations.py list >../expected)
cd "staged$1"
random_file_operations.py list >../before
pvisor run --quiet --stage "${@:2}" random_file_operations.py "9$1" 80 2>../log || cat ../log
random_file_operations.py list | diff ../before -
pvisor apply >/dev/null
random_file_operations.py list | diff ../expected -
cmp -s ../before ../expected || echo same
