# shellcheck shell=bash
# Makes the current folder a repository with one commit, and $plant a program that leaves ../ran if it is run.
git config --global user.name tester
git config --global user.email tester@a.test
git init -q -b main
echo contents >file
git add file
git commit -qm first
printf '#!/bin/sh\ntouch %s/../ran\n' "$PWD" >../plant
chmod +x ../plant
export plant=$PWD/../plant
