#!/usr/bin/env bash
# What the world's servers serve: a page, a git repository, and registries with one package each.
set -euo pipefail
export HOME=$WORLD/cases
ssh-keygen -q -t ed25519 -N '' -f tls/ssh-host
ssh-keygen -q -t ed25519 -N '' -f tls/ssh-user
cd www
echo hello >hello
echo '<script>document.write("rendered " + 6 * 7)</script>' >page.html

git init -q -b main draft
echo contents >draft/file
git -C draft add file
git -C draft -c user.name=tester -c user.email=tester@a.test commit -qm first
git clone -q --bare draft repo.git
git -C repo.git update-server-info

mkdir -p npm package
echo '{"name": "greeting", "version": "1.0.0"}' >package/package.json
echo 'console.log("installed")' >package/index.js
tar czf npm/greeting.tgz package
integrity=sha512-$(openssl dgst -sha512 -binary npm/greeting.tgz | base64 -w0)
cat >npm/greeting <<END
{"name": "greeting", "dist-tags": {"latest": "1.0.0"},
 "versions": {"1.0.0": {"name": "greeting", "version": "1.0.0",
                        "dist": {"integrity": "$integrity", "tarball": "https://a.test/npm/greeting.tgz"}}}}
END
python3 ../kit/registries.py
