#!/usr/bin/env bash
# enter.sh user|root PLACE SCRIPT: runs a script in the world, with a home and a working folder of its own.
# shellcheck source=tests/world/prelude.sh
source "$WORLD/kit/prelude.sh"
export HOME=$2/home XDG_RUNTIME_DIR=$2/run LANG=C.UTF-8 TERM=xterm PYTHONDONTWRITEBYTECODE=1
export PATH=$WORLD/prefix/bin:$WORLD/kit/probes:$WORLD/kit/scripts:/usr/local/bin:$PATH
export SSL_CERT_FILE=$WORLD/tls/ca.pem NODE_EXTRA_CA_CERTS=$WORLD/tls/ca.pem GIT_SSL_CAINFO=$WORLD/tls/ca.pem CURL_CA_BUNDLE=$WORLD/tls/ca.pem
export npm_config_cafile=$WORLD/tls/ca.pem
as_user mkdir -p "$HOME" "$XDG_RUNTIME_DIR" "$2/work"
cd "$2/work" || exit
if [[ $1 == user ]]; then
  # shellcheck disable=SC2046 # The words are a command.
  exec $(user_prefix) bash -c "source $WORLD/kit/prelude.sh; $3"
fi
eval "$3"
