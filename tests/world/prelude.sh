# shellcheck shell=bash
# What every script in the world may use.

# The words that make a command an ordinary user's. Where the tests were not started by root, there is only one
# user to be, under another number.
user_prefix() {
  if (($(awk '{n += $3} END {print (n > 1)}' /proc/self/uid_map))); then
    echo setpriv --reuid 4242 --regid 4242 --clear-groups
  else
    echo unshare --map-user 4242 --map-group 4242
  fi
}

as_user() {
  # shellcheck disable=SC2046 # The words are a command.
  $(user_prefix) "$@"
}

in_far() { ip netns exec far "$@"; }

# Repeats a command until it succeeds, for up to a minute.
await() {
  local deadline=$((SECONDS + 60))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || { echo "gave up waiting for: $*" >&2; exit 99; }
    sleep 0.02
  done
}

listening() { [[ -n $(ss -Hltn "sport = $1") ]]; }

# A field of the last run's record, as in `field state` or `field network_interception.driver`.
field() { pvisor status --json | python3 -c "
import functools, json, sys
print(functools.reduce(lambda value, key: value[key], '$1'.split('.'), json.load(sys.stdin)))"; }

counter_is() { [[ $(field "network_interception_metrics.$1") == "$2" ]]; }

start_daemon() {
  pvisord 2>"$HOME/daemon.log" &
  daemon=$!
  await grep -q ready "$HOME/daemon.log"
}

# The process that carries the run of the launcher $1, or else the daemon's newest run.
engine() { pgrep -x pvisord -P "${1:-0}" || pgrep -n -P "$daemon" || echo "$daemon"; }

# The file $1 in /proc, of the daemon and of each of its runs' engines.
daemon_files() { for pid in "$daemon" $(pgrep -P "$daemon"); do echo "/proc/$pid/$1"; done; }
daemon_descriptors() { daemon_files fd | xargs -I{} find {} -mindepth 1 | wc -l; }
daemon_sum() { daemon_files "$1" | xargs cat | awk -v name="$2:" '$1 == name {n += $2} END {print n}'; }
daemon_kilobytes() { daemon_sum smaps_rollup Pss_Anon; }
daemon_peak_kilobytes() { daemon_sum status VmHWM; }
