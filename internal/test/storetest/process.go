package storetest

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/pace/pace"
)

const (
	jobVariable = "PACE_STORETEST_JOB"
	// reportEvery keeps the cost of reporting far below that of the calls.
	reportEvery = 50 * time.Millisecond
)

// A Job is what a [Process] does.
type Job struct {
	At    Address
	Limit pace.Limit
	Bounds
	Load
	OwnKeys bool // each caller has a key of its own, in Redis
	Dies    bool // the process is killed the moment that its load is through
}

// A Process is the test's own program, run again to do a [Job]. It stays alive
// after its load is through, until it is stopped or its test ends.
type Process struct {
	Log
	t      testing.TB
	cmd    *exec.Cmd
	orders io.WriteCloser // a byte starts the load, and the end stops it
	stderr bytes.Buffer
	ended  chan struct{}
}

// Start returns a process that has reached its store, and waits for Go. The
// package's TestMain must be [Main].
func Start(t testing.TB, job Job) *Process {
	t.Helper()
	program, err := os.Executable()
	check(t, err)
	text, err := json.Marshal(job)
	check(t, err)
	p := &Process{t: t, cmd: exec.Command(program), ended: make(chan struct{})}
	// The race detector would otherwise sleep for a second at the exit.
	p.cmd.Env = append(os.Environ(), jobVariable+"="+string(text), "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	p.cmd.Stderr = &p.stderr
	p.orders, err = p.cmd.StdinPipe()
	check(t, err)
	reports, err := p.cmd.StdoutPipe()
	check(t, err)
	check(t, p.cmd.Start())
	t.Cleanup(p.Kill)

	decoder := gob.NewDecoder(reports)
	ready := decoder.Decode(new([]Record)) == nil
	go p.collect(decoder)
	if !ready {
		t.FailNow() // collect says why
	}
	return p
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (p *Process) collect(reports *gob.Decoder) {
	defer close(p.ended)
	for records := []Record{}; reports.Decode(&records) == nil; {
		for _, r := range records {
			p.Add(r)
		}
	}
	_ = p.cmd.Wait() // it may be killed; whatever else goes wrong, it prints
	if p.stderr.Len() > 0 {
		p.t.Errorf("a process failed: %s", &p.stderr)
	}
}

// Go starts the load.
func (p *Process) Go() {
	p.t.Helper()
	_, err := p.orders.Write([]byte{0})
	check(p.t, err)
}

// Stop cancels the load, and returns when the process has reported all and ended.
func (p *Process) Stop() {
	_ = p.orders.Close() // it may be closed already
	<-p.ended
}

// Kill ends the process at once, as a crash would. Its last records may be lost.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.ended
}

// Ended is closed when the process has ended.
func (p *Process) Ended() <-chan struct{} { return p.ended }

// Main runs the tests, or in a [Process] its job.
func Main(m *testing.M) {
	text, isProcess := os.LookupEnv(jobVariable)
	if !isProcess {
		m.Run()
		return
	}
	var job Job
	if err := json.Unmarshal([]byte(text), &job); err != nil {
		log.Fatal(err)
	}
	if err := job.do(os.Stdin, gob.NewEncoder(os.Stdout)); err != nil {
		log.Fatal(err)
	}
}

func (j Job) do(orders io.Reader, reports *gob.Encoder) error {
	limiterOf, err := j.open()
	if err != nil {
		return err
	}
	var granted Log
	reported := 0
	report := func() {
		records := granted.Records()[reported:]
		reported += len(records)
		_ = reports.Encode(records) // if the test has gone, its orders end too
	}
	report()
	if _, err := orders.Read([]byte{0}); err != nil {
		return nil //nolint:nilerr // stopped before it began
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, orders)
		stop()
	}()
	result := make(chan error)
	go func() {
		err := j.Run(ctx, limiterOf, granted.Add)
		if err == nil && j.Dies {
			err = killSelf()
		}
		if err == nil {
			<-ctx.Done()
		}
		result <- err
	}()
	for tick := time.Tick(reportEvery); ; {
		select {
		case <-tick:
			report()
		case err := <-result:
			report()
			return err
		}
	}
}

// open also connects, so that a load's first calls do not have to.
func (j Job) open() (limiterOf func(caller int) pace.Acquirer, err error) {
	if j.OwnKeys {
		keys := j.At.OpenKeys(j.Limit, j.Bounds)
		_, err = keys.For("").Status(context.Background())
		return func(caller int) pace.Acquirer { return keys.For(fmt.Sprint(os.Getpid(), "-", caller)) }, err
	}
	limiter, err := j.At.Open(j.Limit, j.Bounds)
	if err == nil {
		_, err = limiter.Status(context.Background())
	}
	return func(int) pace.Acquirer { return limiter }, err
}

func killSelf() error {
	self, err := os.FindProcess(os.Getpid())
	if err != nil {
		return err
	}
	return self.Kill()
}
