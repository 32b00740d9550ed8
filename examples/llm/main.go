// Llm calls a model API through OpenAI's SDK from several processes, within limits
// on requests, input tokens, output tokens and streams that they share in Redis.
// All of the limiting is at the top of worker.go.
//
// The API is a mock that it starts itself. It prints how much of each limit was used.
//
//	go run -C examples/llm . -redis localhost:6379
package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"time"
)

// quota is what the API allows of a model: in a minute, and for Streams at once.
type quota struct {
	Model                                        string
	Requests, InputTokens, OutputTokens, Streams int
}

// job is what each process is told.
type job struct {
	Quota      quota
	Redis, API string
	Workers    int
	End        time.Time
}

const (
	// jobVariable holds the job of a worker process, as JSON.
	jobVariable = "PACE_LLM_JOB"
	// settling is left out of the measure, so that saved-up quota does not flatter it.
	settling = 3 * time.Second
)

func main() {
	if text, isWorker := os.LookupEnv(jobVariable); isWorker {
		var j job
		if err := json.Unmarshal([]byte(text), &j); err != nil {
			log.Fatal(err)
		}
		if err := work(j); err != nil {
			log.Fatal(err)
		}
		return
	}

	var j job
	flag.StringVar(&j.Redis, "redis", "localhost:6379", "the address of Redis")
	flag.IntVar(&j.Quota.Requests, "requests", 3000, "requests a minute")
	flag.IntVar(&j.Quota.InputTokens, "input", 8_000_000, "input tokens a minute")
	flag.IntVar(&j.Quota.OutputTokens, "output", 240_000, "output tokens a minute")
	flag.IntVar(&j.Quota.Streams, "streams", 20, "streams at once")
	flag.IntVar(&j.Workers, "workers", 16, "workers in each process")
	processes := flag.Int("processes", 4, "worker processes")
	length := flag.Duration("for", 20*time.Second, "how long to measure")
	flag.Parse()

	shares, refusals, err := run(j, *processes, *length)
	if err != nil {
		log.Fatal(err)
	}
	for i, name := range limitNames {
		fmt.Printf("%-14s %5.1f%%\n", name, 100*shares[i])
	}
	fmt.Printf("%-14s %3d\n", "refusals", refusals)
}

// run starts a mock and the processes that call it, and returns what the mock saw.
func run(j job, processes int, length time.Duration) (shares [len(limitNames)]float64, refusals int, err error) {
	api := newMock(j.Quota)
	server := httptest.NewServer(api)
	defer server.Close()
	j.Quota.Model = "mock-" + rand.Text() // keeps runs apart in Redis
	j.API, j.End = server.URL, time.Now().Add(settling+length)
	text, _ := json.Marshal(j) // cannot fail for these types
	self, err := os.Executable()
	if err != nil {
		return shares, 0, err
	}

	ended := make(chan error)
	for range processes {
		process := exec.Command(self)
		process.Env, process.Stderr = append(os.Environ(), jobVariable+"="+string(text)), os.Stderr
		go func() { ended <- process.Run() }()
	}
	time.Sleep(settling)
	shares = api.measure(length)
	for range processes {
		err = errors.Join(err, <-ended)
	}
	return shares, api.refused(), err
}
