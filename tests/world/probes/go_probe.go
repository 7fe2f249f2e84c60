// A static Go client, with Go's own resolver: go-probe URL [COUNT]. With a count it prints each fetch's seconds.
package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"time"
)

func fetch(url string, out io.Writer) {
	request, _ := http.NewRequest("GET", url, nil)
	request.Close = true
	if token := os.Getenv("TOKEN"); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if err == nil {
		defer response.Body.Close()
		_, err = io.Copy(out, response.Body)
	}
	if err != nil || response.StatusCode != http.StatusOK {
		fmt.Fprintln(os.Stderr, "failed:", err)
		os.Exit(1)
	}
}

func main() {
	if len(os.Args) == 2 {
		fetch(os.Args[1], os.Stdout)
		return
	}
	for count, _ := strconv.Atoi(os.Args[2]); count > 0; count-- {
		start := time.Now()
		fetch(os.Args[1], io.Discard)
		fmt.Println(time.Since(start).Seconds())
	}
}
