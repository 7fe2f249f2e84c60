#!/bin/bash
# ask_proxy.sh [--no-wait] FIRST_LINE REST: sends the run's proxy a request, with the credentials after its first line.
# Both parts are printf formats. Prints the status line of the reply, or with --no-wait exits at once.
wait_for_reply=true
if [[ $1 == --no-wait ]]; then
  wait_for_reply=false
  shift
fi
authority=${HTTP_PROXY#*//}
credentials=$(printf %s "${authority%@*}" | base64 -w0)
exec 3<>"/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}"
# shellcheck disable=SC2059 # The arguments are formats.
printf "$1\r\nProxy-Authorization: Basic $credentials\r\n$2" >&3
if $wait_for_reply; then head -n1 <&3; fi
