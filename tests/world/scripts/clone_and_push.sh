#!/bin/sh
# Clones over HTTPS, clones ../remote.git over SSH, and pushes the branch "pushed" to it.
set -e
export GIT_SSH_COMMAND="ssh -i $WORLD/tls/ssh-user -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
echo @@ cloned over HTTPS
git clone -q https://a.test/repo.git by-https
cat by-https/file
echo @@ cloned over SSH
git clone -q "a.test:$PWD/../remote.git" by-ssh
cat by-ssh/file
git -C by-ssh push -q origin main:pushed
