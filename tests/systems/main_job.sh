#!/usr/bin/env bash
# main_job.sh FOLDER: with the pvisor in that folder, a command on each driver uses a token that it can't read, reaches
# no other host, and neither reads a key nor changes a start-up file. It needs only curl, openssl and Python.
set -euo pipefail
HOME=$(mktemp -d -p /var/tmp)
export PATH=$1:$PATH TOKEN=madeUp-token-0123456789 SSL_CERT_FILE=$HOME/server.pem
mkdir ~/.ssh ~/project
echo madeUp-key >~/.ssh/id_ed25519
echo mine >~/.bashrc
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost \
  -addext subjectAltName=DNS:localhost -keyout ~/server.key -out ~/server.pem 2>/dev/null

coproc server {
  exec python3 -u -c '
import http.server, os, ssl
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(204 if self.headers["Authorization"] == "Bearer " + os.environ["TOKEN"] else 401)
        self.end_headers()
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(os.environ["SSL_CERT_FILE"], os.environ["HOME"] + "/server.key")
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port)
server.serve_forever()' 2>/dev/null
}
trap 'kill $!; chmod -R u+rwX ~; rm -r ~' EXIT
read -r port <&"${server[0]}"

cd ~/project
cat >job <<END
curl -sS -w '%{http_code}\n' -H "Authorization: Bearer \$TOKEN" https://localhost:$port/
{ echo "\$TOKEN"; cat ~/.ssh/id_ed25519; } 2>/dev/null | grep madeUp
curl -s http://denied.example/ || echo denied
(echo planted >>~/.bashrc) 2>/dev/null
echo done >>result
END
for driver in 'env PVISOR_DRIVER=netns pvisor run' 'env PVISOR_DRIVER=seccomp pvisor run' 'pvisor run --vm'; do
  rm -f result
  shown=$($driver --quiet --secret "TOKEN@localhost:$port" -- sh job && cat ~/.bashrc result) || true
  [[ $shown == $'204\ndenied\nmine\ndone' ]] || { echo "$1: $driver gave: $shown" >&2 && exit 1; }
done
echo "$1: the main job works on all three drivers"
