#!/bin/bash
# Reports SIGINT until a line is typed.
trap 'echo interrupted' INT
echo listening
until read -r; do :; done
sleep 0.2
echo finished
