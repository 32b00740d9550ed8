package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"golang.org/x/net/html"
)

// maxPage is how many bytes of a page are searched for links.
const maxPage = 1 << 20

func crawlAll(client *http.Client, starts []string, pages int, out io.Writer) error {
	report, failures := log.New(out, "", 0), make([]error, len(starts))
	var sites sync.WaitGroup
	for i, start := range starts {
		sites.Go(func() { failures[i] = crawl(client, start, pages, report) })
	}
	sites.Wait()
	return errors.Join(failures...)
}

// crawl stops at the first request that gets no answer.
func crawl(client *http.Client, start string, pages int, report *log.Logger) error {
	home, err := url.Parse(start)
	if err != nil {
		return err
	}
	var queue []*url.URL
	seen := map[string]bool{}
	add := func(link *url.URL) {
		link.Fragment = ""
		if link.Path == "" {
			link.Path = "/"
		}
		if strings.EqualFold(link.Host, home.Host) && len(seen) < pages && !seen[link.String()] {
			seen[link.String()] = true
			queue = append(queue, link)
		}
	}
	for add(home); len(queue) > 0; queue = queue[1:] {
		status, err := fetch(client, queue[0], add)
		if err != nil {
			return err
		}
		report.Println(status, queue[0].Redacted())
	}
	return nil
}

// fetch passes each of a page's links to found. It may retry a refusal at once,
// because the transport holds the host back for as long as it needs.
func fetch(client *http.Client, page *url.URL, found func(*url.URL)) (status int, err error) {
	const attempts = 3
	for range attempts {
		resp, err := client.Get(page.String())
		if err != nil {
			return 0, err
		}
		status, err = resp.StatusCode, readLinks(resp, page, found)
		resp.Body.Close()
		if err != nil || status != http.StatusTooManyRequests {
			return status, err
		}
	}
	return status, nil
}

func readLinks(resp *http.Response, page *url.URL, found func(*url.URL)) error {
	follow := func(ref string) {
		if link, err := page.Parse(ref); err == nil && (link.Scheme == "http" || link.Scheme == "https") {
			found(link)
		}
	}
	if target := resp.Header.Get("Location"); target != "" {
		follow(target)
	}
	tokens := html.NewTokenizer(io.LimitReader(resp.Body, maxPage))
	for tokens.Next() != html.ErrorToken {
		token := tokens.Token()
		for _, attribute := range token.Attr {
			if token.Data == "a" && attribute.Key == "href" {
				follow(strings.TrimSpace(attribute.Val))
			}
		}
	}
	if err := tokens.Err(); !errors.Is(err, io.EOF) {
		return fmt.Errorf("reading %s: %w", page.Redacted(), err)
	}
	return nil
}
