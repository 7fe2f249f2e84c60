#!/usr/bin/env bash
# Serves port 7300 of loopback with a real router, which answers "public" below /public/, "keys" for /a/keys, or "other".
case $1 in
  nginx)
    cat >router.conf <<END
daemon off; master_process off; pid router.pid; events {}
http {
  access_log off; $(printf '%s_temp_path .; ' client_body fastcgi proxy scgi uwsgi)
  server {
    listen 127.0.0.1:7300;
    location /public/ { return 200 public; }
    location = /a/keys { return 200 keys; }
    location / { return 200 other; }
  }
}
END
    exec nginx -e /dev/null -p "$PWD" -c router.conf
    ;;
  express)
    NODE_PATH=$WORLD/tools/node_modules exec node -e '
      const answer = (text) => (request, reply) => reply.send(text)
      require("express")().get("/public/{*rest}", answer("public")).get("/a/keys", answer("keys")).use(answer("other"))
        .listen(7300, "127.0.0.1")' 2>/dev/null
    ;;
  go) # Its router changed in 1.22, so a newer one is used where `./dev clients` has installed it.
    PATH=$WORLD/runtimes/bin:$PATH CGO_ENABLED=0 exec go run "$WORLD/kit/probes/go_router.go" 127.0.0.1:7300
    ;;
esac
