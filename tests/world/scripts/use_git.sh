#!/bin/sh
# Does a day's work with git, in a repository with one commit. The folder $1 has remote.git and library.
set -e
git switch -qc topic
echo more >>file
git stash -q
git stash pop -q
git commit -qam second
git switch -q main
echo other >other
git add other
git commit -qm third
git rebase -q main topic
git remote add origin "$1/remote.git"
git push -qu origin topic
git worktree add -q linked main
git -C linked commit -q --allow-empty -m fourth
git -c protocol.file.allow=always submodule -q add "$1/library" library
git commit -qm fifth
sleep 0.2
git -C library status -s
git -C linked status -s
git log --format=%s
git rev-parse --abbrev-ref '@{upstream}'
