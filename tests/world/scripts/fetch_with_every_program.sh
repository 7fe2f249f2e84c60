#!/bin/sh
# fetch_with_every_program.sh HOST[:PORT]...: each kind of program fetches /hello from each host, or says "no".
fetch_hello.py "$@"
node -e '(async () => {
  for (const host of process.argv.slice(1)) {
    console.log("@@ node", host)
    process.stdout.write(await fetch("https://" + host + "/hello").then((reply) => reply.text(), () => "no\n"))
  }
})()' "$@"
for host; do
  echo "@@ go $host"
  go-probe "https://$host/hello" || echo no
done
for host; do
  echo "@@ musl $host"
  case $host in
    *:*) musl-probe fetch "${host%:*}" "${host#*:}" ;;
    *) musl-probe fetch "$host" 80 ;;
  esac || echo no
done
for host; do
  echo "@@ grandchild $host"
  sh -c "sh -c 'env -i /usr/bin/curl -sk https://$host/hello'" || echo no
done
