package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

const unknownSize = -1

// pipeInput reads files one after another, with one open at a time.
type pipeInput struct {
	size    int64 // of them all, or unknownSize
	stdin   io.Reader
	names   []string // of those not yet opened
	current io.Reader
	file    *os.File // current, unless that is stdin
	read    func(io.Reader, []byte) (int, error)
}

// newPipeInput checks the files first, so that a mistyped name does not end a
// long copy halfway.
func newPipeInput(names []string, stdin io.Reader, stdout io.Writer) (*pipeInput, error) {
	if len(names) == 0 {
		names = []string{"-"}
	}
	outputFile, _ := stdout.(*os.File)
	in, output := &pipeInput{stdin: stdin, names: names, read: io.Reader.Read}, regularFile(outputFile)
	for _, name := range names {
		info, size, err := in.inspect(name)
		switch {
		case err != nil:
			return nil, err
		case info == nil:
			in.size = unknownSize
		case output != nil && os.SameFile(info, output):
			return nil, fmt.Errorf("%s is also the output", pipeInputName(name))
		case in.size != unknownSize:
			in.size += size
		}
	}
	return in, nil
}

// inspect describes an input that is a regular file, and says how much of it is
// left to read. For any other that can be read it returns nil.
func (in *pipeInput) inspect(name string) (_ fs.FileInfo, size int64, _ error) {
	if name == "-" {
		file, _ := in.stdin.(*os.File)
		info := regularFile(file)
		if info == nil {
			return nil, 0, nil
		}
		offset, err := file.Seek(0, io.SeekCurrent)
		return info, max(info.Size()-offset, 0), err
	}
	switch info, err := os.Stat(name); {
	case err != nil:
		return nil, 0, fmt.Errorf("cannot read %s: %w", pipeInputName(name), errors.Unwrap(err))
	case info.IsDir():
		return nil, 0, fmt.Errorf("cannot read %s: it is a directory", pipeInputName(name))
	case info.Mode().IsRegular():
		return info, info.Size(), nil
	}
	return nil, 0, nil
}

func pipeInputName(name string) string {
	if name == "-" {
		return "standard input"
	}
	return fmt.Sprintf("%q", name)
}

// regularFile describes f if it is a regular file, and else returns nil.
func regularFile(f *os.File) fs.FileInfo {
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		return info
	}
	return nil
}

func (in *pipeInput) Read(p []byte) (int, error) {
	for {
		if in.current == nil {
			if err := in.openNext(); err != nil {
				return 0, err
			}
		}
		n, err := in.read(in.current, p)
		if !errors.Is(err, io.EOF) {
			return n, err
		}
		if in.close(); n > 0 {
			return n, nil
		}
	}
}

func (in *pipeInput) openNext() error {
	if len(in.names) == 0 {
		return io.EOF
	}
	name := in.names[0]
	if in.names = in.names[1:]; name == "-" {
		in.current = in.stdin
		return nil
	}
	file, err := os.Open(name)
	if err == nil {
		in.current, in.file = file, file
	}
	return err
}

func (in *pipeInput) close() {
	if in.file != nil {
		in.file.Close()
	}
	in.current, in.file = nil, nil
}
