package main

import (
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// A splicer moves bytes without copying them. Its read leaves them in a pipe of
// its own rather than in p, and its Write sends len(p) of them on, so whatever
// comes between the two may count bytes but not look at them.
//
// Where splice fails, for whatever reason, the plain call is made instead: it
// either works or gives the usual error.
type splicer struct {
	src, dst    *os.File
	take, put   *os.File // the ends of the pipe
	held, space int      // bytes in it, and its size
}

// spliceBetween makes in and out bypass the buffer between them, if out allows
// it. Call done after the copy.
func spliceBetween(in *pipeInput, out *pipeOutput) (done func()) {
	dst, isFile := out.dst.(*os.File)
	var ends [2]int
	// A splice to a regular file can overwrite what others write to it meanwhile,
	// and a socket can hold on to more of a file's pages than lendable allows for.
	if !isFile || !hasType(dst, fs.ModeNamedPipe|fs.ModeCharDevice) || unix.Pipe2(ends[:], unix.O_CLOEXEC) != nil {
		return func() {}
	}
	s := &splicer{dst: dst, take: os.NewFile(uintptr(ends[0]), "pipe"), put: os.NewFile(uintptr(ends[1]), "pipe"), space: 64 << 10}
	in.read, out.dst = s.read, s
	return func() {
		s.take.Close()
		s.put.Close()
	}
}

func (s *splicer) read(src io.Reader, p []byte) (int, error) {
	// A terminal tells of its end only once, and a splice would swallow that.
	if s.src, _ = src.(*os.File); s.src != nil && !isTerminal(s.src) {
		if s.held = splice(s.src, s.put, lendable(s.src, len(p))); s.held > 0 {
			return s.held, nil
		}
	}
	return src.Read(p)
}

// lendable returns how many of the next bytes of src to splice. A splice lends a
// file's own pages, so a write to the file after we have ended would change what
// is still in our reader's pipe. Copying the last pipeful pushes them all out.
func lendable(src *os.File, most int) int {
	if hasType(src, fs.ModeNamedPipe|fs.ModeCharDevice|fs.ModeSocket) {
		return most
	}
	info := regularFile(src)
	offset, err := src.Seek(0, io.SeekCurrent)
	if info == nil || err != nil {
		return 0
	}
	return int(min(max(info.Size()-offset-pipeBuffer, 0), int64(most)))
}

func (s *splicer) Write(p []byte) (int, error) {
	sent := 0
	if s.held > 0 {
		s.enlargePipes(len(p))
		s.held -= len(p)
		for n := 1; n > 0 && sent < len(p); sent += n {
			n = splice(s.take, s.dst, len(p)-sent)
		}
		if sent == len(p) {
			return sent, nil
		}
		if _, err := io.ReadFull(s.take, p[sent:]); err != nil {
			return sent, err
		}
	}
	n, err := s.dst.Write(p[sent:])
	return sent + n, err
}

// enlargePipes grows the pipes while pieces nearly fill them, to spare wake-ups.
// They stay near a piece in size, as a reader that stalls gets all that is in
// its pipe at once.
func (s *splicer) enlargePipes(piece int) {
	if piece <= s.space/2 || s.space >= pipeBuffer {
		return
	}
	s.space *= 2
	for _, file := range []*os.File{s.src, s.put, s.dst} {
		if size, err := unix.FcntlInt(file.Fd(), unix.F_GETPIPE_SZ, 0); err == nil && size < s.space {
			_, _ = unix.FcntlInt(file.Fd(), unix.F_SETPIPE_SZ, s.space) // a small pipe works too
		}
	}
}

// splice returns how many bytes it moved, or 0 on any failure.
func splice(from, to *os.File, most int) int {
	n, _ := unix.Splice(int(from.Fd()), nil, int(to.Fd()), nil, most, 0)
	return max(int(n), 0)
}
