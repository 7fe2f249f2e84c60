#!/bin/bash
# code_block.sh PAGE LANGUAGE [NUMBER]: prints a fenced block of a page of the manual.
awk -v fence="\`\`\`$2" -v wanted="${3:-1}" '/^```$/ {is_in = 0} is_in; $0 == fence {is_in = ++seen == wanted}' "$WORLD/kit/docs/$1"
