#!/bin/bash
# A day's work, from a worktree: an install, a build, a commit, a push by the ssh agent, and a server.
set -e
echo @@ npm
use_tool.sh npm with-npm
echo @@ go
use_tool.sh go with-go
git -c user.name=a -c user.email=a@a.test commit -q --allow-empty -m 'from the VM'
GIT_SSH_COMMAND='ssh -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=ERROR' \
  git push -q "a.test:$1" HEAD:refs/heads/pushed
python3 -m http.server -d "$WORLD/www" -b 127.0.0.1 9030 &>/dev/null &
until [[ -e fetched ]]; do sleep 0.1; done
