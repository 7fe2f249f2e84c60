#!/bin/bash
# Makes the file "up", waits until a.test is allowed, holds a flow until it is cut, and connects once more.
# shellcheck source=tests/world/prelude.sh
source "$WORLD/kit/prelude.sh"
touch up
await probe echo a.test
echo @@ open flow
probe hold a.test
echo @@ new flow
probe echo a.test || true
