#!/bin/bash
# pnpm.sh pnpm|pnpm-10 ARG...: runs that version.
modules=$WORLD/tools/node_modules
[[ $1 == pnpm ]] || exec node "$modules/pnpm-10/bin/pnpm.cjs" "${@:2}"
exec "$modules"/@pnpm/exe.linux-*64/pnpm "${@:2}"
