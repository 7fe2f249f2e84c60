# shellcheck shell=bash
# As root: starts Squid at 11.77.0.10:3128 with the rules that it comes with, and one that denies b.test.
cat >squid.conf <<END
http_port 11.77.0.10:3128
acl SSL_ports port 443
acl banned dstdomain b.test
http_access deny CONNECT !SSL_ports
http_access deny banned
http_access allow all
access_log stdio:$PWD/squid.log
cache_log /dev/null
cache deny all
pid_filename none
pinger_enable off
END
# shellcheck disable=SC2046 # The words are a command.
in_far $(user_prefix) squid -N -n "s$RANDOM" -f squid.conf &>squid.out &
await nc -z 11.77.0.10 3128
