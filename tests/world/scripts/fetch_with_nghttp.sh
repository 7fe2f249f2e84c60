#!/usr/bin/env bash
# Fetches and uploads with each of nghttp's ways of framing, and prints what came back.
head -c 300000 /dev/zero >upload
while read -ra options; do
  echo "${options[*]}"
  nghttp "${options[@]}" https://a.test/zeros/100000 | cksum
  nghttp "${options[@]}" --data upload https://a.test/sink | grep -o '"size": [0-9]*'
done <<'END'
--padding 255
--continuation
--window-bits 7 --connection-window-bits 16
--header-table-size 0
--encoder-header-table-size 0
--no-content-length
--no-dep
--expect-continue
--trailer x-sum:1
--peer-max-concurrent-streams 1
END
