# shellcheck shell=bash
# Serves the world's pages on the host's loopback: on ports 9001 and 9003 over IPv4, and 9002 over IPv6.
for place in 127.0.0.1/9001 ::1/9002 127.0.0.1/9003; do
  python3 -m http.server -d "$WORLD/www" -b "${place%/*}" "${place#*/}" &>/dev/null &
  await listening "${place#*/}"
done
