#!/usr/bin/env bash
# In a VM: milliseconds for work on 1,000 files in the guest's /tmp and in the project, and for a first `git status`.
set -e
took() {
  local began=${EPOCHREALTIME/./}
  "$@" >/dev/null
  printf '%s ' $(((${EPOCHREALTIME/./} - began) / 1000))
}
git --version >/dev/null
took git status -s
cp thousand.tar /tmp
for _ in 1 2 3; do
  for folder in /tmp/x x; do
    mkdir $folder
    took tar xf /tmp/thousand.tar -C $folder
    took grep -rc line $folder
    took rm -r $folder
  done
done
