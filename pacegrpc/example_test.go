package pacegrpc_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/pace/pace"
	"github.com/pace/pace/pacegrpc"
)

func Example() {
	methods := pace.NewKeyed(pace.Window(2, time.Hour))
	byMethod := func(_ context.Context, method string) pace.Acquirer { return methods.For(method) }
	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(pacegrpc.UnaryServerInterceptor(byMethod)),
		grpc.ChainStreamInterceptor(pacegrpc.StreamServerInterceptor(byMethod)),
	)

	client, stop := connect(server)
	defer stop()
	for range 3 {
		_, err := client.Check(context.Background(), &healthpb.HealthCheckRequest{})
		fmt.Println(status.Code(err))
	}
	// Output:
	// OK
	// OK
	// ResourceExhausted
}

// A client with a retry policy comes back exactly when the server says.
func Example_retryPolicy() {
	limiter := pace.New(pace.Bucket(pace.PerSecond(20), 1))
	server := grpc.NewServer(grpc.UnaryInterceptor(
		pacegrpc.UnaryServerInterceptor(func(context.Context, string) pace.Acquirer { return limiter })))

	retries := grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {
		"retryableStatusCodes": ["RESOURCE_EXHAUSTED"], "maxAttempts": 4,
		"initialBackoff": "0.1s", "maxBackoff": "1s", "backoffMultiplier": 2}}]}`)

	client, stop := connect(server, retries)
	defer stop()
	for range 3 {
		_, err := client.Check(context.Background(), &healthpb.HealthCheckRequest{})
		fmt.Println(status.Code(err))
	}
	// Output:
	// OK
	// OK
	// OK
}

func ExampleUnaryClientInterceptor() {
	quota := pace.New(pace.Window(1, time.Hour))
	always := func(context.Context, string) pace.Pauser { return quota }
	options := []grpc.DialOption{
		grpc.WithChainUnaryInterceptor(pacegrpc.UnaryClientInterceptor(always)),
		grpc.WithChainStreamInterceptor(pacegrpc.StreamClientInterceptor(always)),
	}

	client, stop := connect(grpc.NewServer(), options...)
	defer stop()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for range 2 {
		_, err := client.Check(ctx, &healthpb.HealthCheckRequest{})
		fmt.Println(status.Code(err), "- held back:", errors.Is(err, pace.ErrRefused))
	}
	// Output:
	// OK - held back: false
	// ResourceExhausted - held back: true
}

func ExamplePerMessage() {
	eachStream := func(context.Context, string) pace.Acquirer {
		return pace.New(pace.Bucket(pace.PerSecond(100), 10))
	}
	server := grpc.NewServer(grpc.ChainStreamInterceptor(
		pacegrpc.StreamServerInterceptor(eachStream, pacegrpc.PerMessage(pacegrpc.Responses)),
	))

	client, stop := connect(server)
	defer stop()
	stream, err := client.Watch(context.Background(), &healthpb.HealthCheckRequest{})
	if err != nil {
		log.Fatal(err)
	}
	update, err := stream.Recv()
	fmt.Println(update.GetStatus(), err)
	// Output: SERVING <nil>
}

// connect serves gRPC's health service on a free port, and dials it.
func connect(server *grpc.Server, opts ...grpc.DialOption) (client healthpb.HealthClient, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	healthpb.RegisterHealthServer(server, health.NewServer())
	go server.Serve(listener) //nolint:errcheck // a failure shows in the calls
	conn, err := grpc.NewClient(listener.Addr().String(), append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err != nil {
		log.Fatal(err)
	}
	return healthpb.NewHealthClient(conn), func() {
		conn.Close()
		server.Stop()
	}
}
