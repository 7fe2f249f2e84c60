# shellcheck shell=bash
# As root: starts a real npm registry at a.test:4873, with one private package, and signs the user in as $token.
registry=$PWD/../registry
mkdir "$registry"
cat >"$registry/config.yaml" <<END
storage: storage
listen: https://11.77.0.10:4873
https: { key: $WORLD/tls/key.pem, cert: $WORLD/tls/server.pem }
auth: { htpasswd: { file: users } }
packages: { '**': { access: \$authenticated, publish: \$authenticated } }
END
in_far verdaccio --config "$registry/config.yaml" >"$registry/log" 2>&1 &
await nc -z 11.77.0.10 4873
token=$(curl -sS -X PUT --json '{"name": "tester", "password": "made-up-password"}' \
  https://a.test:4873/-/user/org.couchdb.user:tester | python3 -c 'import json, sys; print(json.load(sys.stdin)["token"])')
printf '%s\n' registry=https://a.test:4873/ "//a.test:4873/:_authToken=$token" | as_user tee ~/.npmrc >/dev/null
as_user npm publish --silent --cache ../publishing "$WORLD/www/npm/greeting.tgz" >/dev/null
echo '{"name": "mine", "version": "1.0.0"}' | as_user tee package.json >/dev/null
