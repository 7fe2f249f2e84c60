# shellcheck shell=sh
# What a preset's script may use. $records is the folder of records, which no workload can write.

# Prints each URL that it reads, and after it the user and the password that .netrc has for its host.
with_netrc() {
  while read -r url; do
    host=${url#*://}; host=${host%%[/:]*}
    echo "$url" "$(tr -s ' \t\r' '\n' <"${NETRC:-$HOME/.netrc}" | awk -v host="$host" '
      $0 == "machine" { getline; found = $0 == host } $0 == "default" { found = 0 }
      found && $0 == "login" { getline user } found && $0 == "password" { getline; print "Basic " user ":" $0; exit }')"
  done
}

# Each of these prints a URL on each line, which may go on with Bearer, Basic, Encoded or Plain, a credential, and a
# variable for its placeholder.

# npm_registries [PATTERN OF SETTINGS]
npm_registries() {
  # Node would parse those certificates as it starts, which takes as long as all the rest.
  NODE_EXTRA_CA_CERTS='' node - "${1:-(^|:)registry$}" "$(command -v npm)" "${records:?}" <<'END'
const fs = require('fs')
const read = (file) => { try { return fs.readFileSync(file, 'utf8') } catch { return '' } }
const variables = Object.entries(process.env).filter(([name]) => /^(npm_config_.*|PREFIX|DESTDIR|HOME|PATH)$/i.test(name))
const stamp = (file) => { try { const { ino, ctimeMs } = fs.statSync(file); return [ino, ctimeMs] } catch { return null } }
// npm takes a fifth of a second to say where its files are, so that is kept until npm, a file or a variable changes.
const memo = `${process.argv[4]}/.npm-settings.json`
const inputs = ({ globalconfig, userconfig }) => require('crypto').createHash('sha256')
  .update(JSON.stringify([variables, [process.execPath, process.argv[3], globalconfig, userconfig].map(stamp)])).digest('hex')
let shown = {}
try { shown = JSON.parse(read(memo)) } catch {}
if (shown.inputs !== inputs(shown)) {
  const all = JSON.parse(require('child_process').execFileSync('npm', ['config', 'list', '--json', '--no-update-notifier']))
  shown = Object.fromEntries(Object.entries(all).filter(([key]) => /(^|:)registry$|proxy$|^(global|user)config$/.test(key)))
  const text = JSON.stringify({ ...shown, inputs: inputs(shown) })
  const hasPassword = /\/\/[^/"]*@/.test(text)
  try { if (!hasPassword) fs.writeFileSync(memo, text, { mode: 0o600 }) } catch {}
}
const settings = {}
for (const line of (read(shown.globalconfig) + '\n' + read(shown.userconfig)).split('\n')) {
  const [, key, value] = line.trim().match(/^([^#;].*?)\s*=\s*"?(.*?)"?$/) ?? []
  if (key) settings[key] = value.replace(/\$\{(\w+)\??\}/g, (_, name) => process.env[name] ?? '')
}
for (const [name, value] of Object.entries(process.env)) {
  if (/^npm_config_/i.test(name)) settings[name.includes('/') ? name.slice(11) : name.slice(11).toLowerCase()] = value
}
for (const [key, url] of Object.entries({ ...shown, ...settings })) {
  if (!new RegExp(process.argv[2]).test(key) || !/^http/.test(url)) continue
  let credential = ''
  for (let place = url.replace(/^https?:\/\/([^/]*@)?/, '//').replace(/\/?$/, '/'); place.length > 2 && !credential; place = place.replace(/[^/]+$|\/$/, '')) {
    const [token, encoded, user, password] = ['_authToken', '_auth', 'username', '_password'].map((name) => settings[`${place}:${name}`])
    if (user && password) credential = 'Encoded ' + btoa(`${user}:${atob(password)}`)
    if (encoded) credential = 'Encoded ' + encoded
    if (token) credential = 'Bearer ' + token
  }
  console.log(url, credential)
}
END
}

pip_indexes() {
  {
    echo "$PIP_INDEX_URL $PIP_EXTRA_INDEX_URL $UV_DEFAULT_INDEX $UV_INDEX_URL $UV_EXTRA_INDEX_URL"
    config=${XDG_CONFIG_HOME:-$HOME/.config}
    cat /etc/pip.conf ~/.pip/pip.conf "$config/pip/pip.conf" "$PIP_CONFIG_FILE" "$config/uv/uv.toml" | grep -iv -e '^ *[#;]' -e '^ *proxy' -e publish
  } | grep -o 'https*://[^[:space:]",]*' | with_netrc
}

cargo_registries() {
  cd "${CARGO_HOME:-$HOME/.cargo}" && cat config config.toml credentials credentials.toml | tr -d '\r"'\' | awk '
    /^ *\[/ { name = $0; gsub(/^ *\[(registries|source)\.|\].*/, "", name) }
    { key = $0; sub(/ *=.*/, "", key); sub(/^ */, "", key); value = $0; sub(/^[^=]*= */, "", value) }
    key == "index" || key == "registry" { sub(/^sparse\+/, "", value); urls[name] = value }
    key == "token" { tokens[name] = value }
    END {
      for (name in urls) {
        variable = "CARGO_REGISTRIES_" toupper(name) "_TOKEN"; gsub(/-/, "_", variable)
        token = variable in ENVIRON ? ENVIRON[variable] : tokens[name]
        print urls[name], token == "" ? "" : (sub(/^Bearer /, "", token) ? "Bearer " : "Plain ") token " " variable
      }
    }'
}

go_proxies() {
  GOTOOLCHAIN=local go env GOPROXY | tr ',|' '[\n*]' | grep '^http' | with_netrc
}

maven_repositories() {
  tr -d '\r\n' <"$HOME/.m2/settings.xml" | sed 's/-->/\n/g' | sed 's/<!--.*//' | grep -o '<url>[^<]*' | cut -c6-
}
