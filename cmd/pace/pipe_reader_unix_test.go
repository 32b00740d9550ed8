//go:build unix

package main

import (
	"bufio"
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

func socketPair() (reader, writer *os.File, err error) {
	syscall.ForkLock.Lock()
	defer syscall.ForkLock.Unlock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	return os.NewFile(uintptr(ends[0]), "reader"), os.NewFile(uintptr(ends[1]), "writer"), nil
}

func TestPipeEndsWithItsReaderThoughItHasNothingToWrite(t *testing.T) {
	for flags, connect := range map[string]func() (*os.File, *os.File, error){
		"--lines --rate 1/h":  os.Pipe,
		"--limit 2/h":         os.Pipe,
		"--rate unlimited":    os.Pipe, // it waits for input
		"--lines --limit 1/h": socketPair,
	} {
		process := paceProcess(t, strings.Fields("pipe "+flags)...)
		var stderr strings.Builder
		reader, writer, err := connect()
		process.Stdout, process.Stderr = writer, &stderr
		input, inputErr := process.StdinPipe()
		if err := errors.Join(err, inputErr, process.Start(), writer.Close()); err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(input, "y\ny\ny\n")
		line, _ := bufio.NewReader(reader).ReadString('\n')
		reader.Close()
		stuck := time.AfterFunc(30*time.Second, func() { _ = process.Process.Kill() })
		if err := process.Wait(); err != nil || line != "y\n" || stderr.Len() > 0 {
			t.Errorf("%s: read %q; %v, %q", flags, line, err, &stderr)
		}
		stuck.Stop()
	}
}
