// Go's own router, with the routes of start_routers.sh: go run go_router.go ADDRESS.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
)

func main() {
	for pattern, name := range map[string]string{"/public/": "public", "/a/keys": "keys", "/": "other"} {
		text := name
		http.HandleFunc(pattern, func(reply http.ResponseWriter, _ *http.Request) { fmt.Fprint(reply, text) })
	}
	log.Fatal(http.ListenAndServe(os.Args[1], nil))
}
