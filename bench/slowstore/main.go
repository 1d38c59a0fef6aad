// Command slowstore serves a folder on loopback as the GET and HEAD of S3 do, after a delay. A real
// server would take more CPU than the engine, on the cores that the engine is measured on.
//
// It prints its URL, and runs until its standard input ends.
package main

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"time"
)

func main() {
	delay := flag.Duration("delay", 0, "how long to hold each request")
	flag.Parse()
	files := http.FileServer(http.Dir(flag.Arg(0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(*delay)
		// The engine asks whether a path with braces names a folder, and would wait for an answer that parses.
		if r.URL.Query().Has("list-type") {
			fmt.Fprint(w, "<ListBucketResult/>")
			return
		}
		w.Header().Set("ETag", `"1"`)
		w.Header().Set("Content-Type", "application/octet-stream")
		files.ServeHTTP(w, r)
	}))
	fmt.Println(server.URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
}
