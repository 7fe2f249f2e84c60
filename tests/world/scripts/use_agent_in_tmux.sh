# shellcheck shell=bash
# Makes a project and signs in to both agents, with made-up tokens that the mock model takes.
# shellcheck source=tests/world/scripts/make_secrets.sh
source make_secrets.sh
# shellcheck source=tests/world/prelude.sh
source "$WORLD/kit/prelude.sh"
key=sk-real-0123456789abcdef
mkdir ~/.claude ~/.codex .claude
echo '{"claudeAiOauth": {"accessToken": "'$key'", "refreshToken": "made-up", "expiresAt": 9999999999999,
  "scopes": ["user:inference"], "subscriptionType": "pro"}}' >~/.claude/.credentials.json
echo '{"hasCompletedOnboarding": true, "projects": {"'"$PWD"'": {"hasTrustDialogAccepted": true}}}' >~/.claude.json
echo '{"permissions": {"allow": ["Bash"], "defaultMode": "default"}}' >~/.claude/settings.json
echo '{"OPENAI_API_KEY": "'$key'"}' >~/.codex/auth.json
printf '%s\n' 'model = "gpt-test"' 'sandbox_mode = "danger-full-access"' 'approval_policy = "never"' \
  'check_for_update_on_startup = false' "[projects.\"$PWD\"]" 'trust_level = "trusted"' >~/.codex/config.toml
printf '[user]\nname = A\nemail = a@a.test\n' >~/.gitconfig
echo 'exit 1' >check.sh
git init -q && git add check.sh && git commit -qm 'Add a check'
echo s3cret >.env

screen() { tmux -S ../tmux capture-pane -p -J -S -; }
shows() { screen | grep -q "$1"; }
await_screen() { for _ in {1..750}; do shows "$1" && return; shows "Error\|ended with" && break; sleep 0.2; done; screen >&2; false; }
is_idle() { ! tmux -S ../tmux capture-pane -p | grep -q 'esc to interrupt'; }
say() { tmux -S ../tmux send-keys -l "$1" && await_screen "$1" && sleep 1 && tmux -S ../tmux send-keys Enter; }

# use_agent READY COMMAND: READY is what the screen shows once the agent takes input.
use_agent() {
  tmux -S ../tmux new-session -d -x 200 -y 50 "$2; echo ended with \$?; sleep 60"
  trap 'tmux -S ../tmux kill-server' EXIT
  await_screen "$1"
  say 'do the task'
  await test -e finished
  await_screen Hello
  await is_idle
  echo @@ screen && screen | sed -n '/do the task/,$p'
  say /exit
  await_screen 'ended with'
  echo @@ summary && screen
}
