#!/bin/sh
# fetch_from_port_30000.sh NAME: adds a line to the file "up" and waits for a line of input.
# Then prints NAME and what a.test answers.
echo >>up
read -r _
echo "$1:$(printf 'GET /hello HTTP/1.0\r\n\r\n' | nc -p 30000 a.test 80 | tail -n1)"
