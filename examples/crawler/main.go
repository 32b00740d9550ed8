// Crawler fetches the sites it is given, side by side, and learns how fast
// each host will go from its refusals. It prints each page's status and URL. It
// stays on the host where it starts, and does not read robots.txt.
//
//	go run ./examples/crawler -ceiling 5/s http://localhost:8080/hello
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
	var ceiling pace.Rate
	flag.TextVar(&ceiling, "ceiling", pace.PerSecond(10), "the highest `rate` to try on any host")
	pages := flag.Int("pages", 100, "the most pages to fetch from each site")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: crawler [-ceiling RATE] [-pages N] URL...")
	}
	if err := crawlAll(politeClient(nil, ceiling), flag.Args(), *pages, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func politeClient(base http.RoundTripper, ceiling pace.Rate) *http.Client {
	hosts := pace.NewAdaptive(pace.PerSecond(1), ceiling)
	byHost := func(r *http.Request) pace.Pauser { return hosts.For(strings.ToLower(r.URL.Host)) }
	transport := pacehttp.NewTransport(base, byHost, pacehttp.MaxPause(time.Minute))
	return &http.Client{
		Transport: transport,
		Timeout:   2 * time.Minute, // waiting counts, so this leaves room for a pause
		// A redirect is followed as a link, and so only on the same host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}
