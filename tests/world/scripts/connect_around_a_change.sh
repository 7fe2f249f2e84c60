#!/bin/bash
# connect_around_a_change.sh ADDRESS: connects, makes the file "up", waits for "changed" and connects again.
# shellcheck source=tests/world/prelude.sh
source "$WORLD/kit/prelude.sh"
echo @@ a.test before
probe echo a.test
touch up
await test -e changed
echo @@ the new address
probe echo "$1"
echo @@ a.test after
probe echo a.test
