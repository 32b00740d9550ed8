package paceio_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/paceio"
)

// An HTTPS server sends 10 MB a second in total. The paced listener goes beneath
// TLS, so that net/http still sees a *tls.Conn.
func ExampleNewListener_tls() {
	ctx, config := context.Background(), tlsConfig()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, r.Proto, r.TLS.ServerName)
	})

	total := pace.New(pace.Smooth(pace.PerSecond(10e6)))
	paced := paceio.NewListener(ctx, listener, func(net.Conn) (read, write pace.Acquirer) { return nil, total })
	server := &http.Server{Handler: handler, TLSConfig: config, ReadHeaderTimeout: 30 * time.Second}
	go func() { _ = server.ServeTLS(paced, "", "") }()
	defer server.Close()

	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{ServerName: "example.com", RootCAs: config.RootCAs}, ForceAttemptHTTP2: true}}
	response, err := client.Get("https://" + listener.Addr().String())
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	fmt.Printf("%q %v\n", body, err)
	// Output: "HTTP/2.0 example.com\n" <nil>
}
