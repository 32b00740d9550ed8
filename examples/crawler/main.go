// Crawler fetches the sites it is given, side by side, with a rate for each
// host, and slows down when a host asks. It prints each page's status and URL.
// It stays on the host where it starts, and does not read robots.txt.
//
//	go run ./examples/crawler -limit '2/s smooth' http://localhost:8080/hello
package main

import (
	"flag"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/pacehttp"
)

func main() {
	log.SetFlags(0)
	var limit pace.Limit
	flag.TextVar(&limit, "limit", pace.Smooth(pace.PerSecond(1)).WithBurst(0), "the `limit` for each host")
	pages := flag.Int("pages", 100, "the most pages to fetch from each site")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: crawler [-limit LIMIT] [-pages N] URL...")
	}
	if err := crawlAll(politeClient(nil, limit), flag.Args(), *pages, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func politeClient(base http.RoundTripper, limit pace.Limit) *http.Client {
	hosts := pace.NewKeyed(limit)
	byHost := func(r *http.Request) pace.Pauser { return hosts.For(strings.ToLower(r.URL.Host)) }
	return &http.Client{
		Transport: pacehttp.NewTransport(base, byHost, pacehttp.MaxPause(time.Minute)),
		Timeout:   2 * time.Minute, // waiting counts, so this leaves room for a pause
		// A redirect is followed as a link, and so only on the same host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}
