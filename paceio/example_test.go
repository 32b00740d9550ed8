package paceio_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"strings"

	"github.com/pace/pace"
	"github.com/pace/pace/paceio"
)

func Example() {
	ctx := context.Background()
	src := strings.NewReader("at 5 kB a second\n")

	limiter := pace.New(pace.Smooth(pace.PerSecond(5000)))
	if _, err := io.Copy(paceio.NewWriter(ctx, os.Stdout, limiter), src); err != nil {
		log.Fatal(err)
	}
	// Output: at 5 kB a second
}

func ExampleNewReader() {
	limiter := pace.New(pace.Smooth(pace.PerSecond(100)))
	r := paceio.NewReader(context.Background(), strings.NewReader("a tenth of a second's worth"), limiter)

	buf := make([]byte, 4096)
	n, err := r.Read(buf)
	fmt.Printf("%q %v\n", buf[:n], err)
	// Output: "a tenth of" <nil>
}

// A backup server takes in 20 MB a second in total and 5 MB a second from each
// connection, and has no cap at night.
func ExampleNewListener() {
	ctx := context.Background()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}

	total := pace.New(pace.Smooth(pace.PerSecond(20e6)))
	each := pace.NewKeyed(pace.Smooth(pace.PerSecond(5e6)))
	listener = paceio.NewListener(ctx, listener, func(c net.Conn) (read, write pace.Acquirer) {
		return pace.Chain(each.For(c.RemoteAddr().String()), total), nil
	})
	defer listener.Close()

	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		defer client.Close()
		_, _ = client.Write(make([]byte, 1e6))
	}()
	conn, err := listener.Accept()
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	fmt.Println(io.CopyN(io.Discard, conn, 400e3))

	// At night, for the connections that are open too:
	if err := errors.Join(total.SetLimit(pace.Unlimited()), each.SetLimit(pace.Unlimited())); err != nil {
		log.Fatal(err)
	}
	fmt.Println(io.Copy(io.Discard, conn))
	// Output:
	// 400000 <nil>
	// 600000 <nil>
}
