# shellcheck shell=bash
# Serves a megabyte from inside, fetches it 200 times at once, and prints the digests.
head -c 1000000 /dev/urandom >file
$RUN --publish 9020:9021 node -e '
  const body = fs.readFileSync("file")
  http.createServer((_, reply) => reply.end(body)).listen(9021)' &
await curl -sf -o /dev/null localhost:9020
curl -s --parallel --parallel-immediate --parallel-max 200 -o 'got#1' 'localhost:9020/[1-200]'
echo @@ served
sha256sum file | cut -c1-64
echo @@ fetched
sha256sum got* | cut -c1-64
rm got*
