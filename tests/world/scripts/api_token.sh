# shellcheck shell=bash
# The made-up token that api.py wants, for a caller who trusts the world's authority.
export TOKEN=ghp_madeUpValue0123456789abcdefghijklmnop SSL_CERT_FILE=$WORLD/tls/ca.pem
: >"$WORLD/log/api"
