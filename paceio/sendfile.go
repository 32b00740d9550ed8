package paceio

import (
	"io"
	"io/fs"
	"math"
)

// ReadFrom copies src until its end, at the same pace as Write. A regular file
// goes piece by piece to the destination's own ReadFrom, so that [io.Copy] keeps
// the system calls that spare a copy, such as sendfile.
func (w *Writer) ReadFrom(src io.Reader) (n int64, err error) {
	if dst, ok := w.dst.(io.ReaderFrom); ok {
		if n, err = w.send(dst, src, bytesAtHand(src)); err != nil {
			return n, err
		}
	}
	rest, err := io.Copy(struct{ io.Writer }{w}, src)
	return n + rest, err
}

// bytesAtHand returns what is left of a regular file, and 0 for anything else.
// Permits taken before a read that can block would be spent in a clump.
func bytesAtHand(src io.Reader) int64 {
	file, ok := src.(interface {
		io.Seeker
		Stat() (fs.FileInfo, error)
	})
	if !ok {
		return 0
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return 0
	}
	offset, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0
	}
	return info.Size() - offset
}

// send moves size bytes, or fewer if src ends sooner.
func (w *Writer) send(dst io.ReaderFrom, src io.Reader, size int64) (n int64, err error) {
	for piece := (io.LimitedReader{R: src}); n < size && piece.N == 0 && err == nil; {
		if err := w.ctx.Err(); err != nil {
			return n, err
		}
		var taken int
		if taken, err = w.pacer.take(w.ctx, int(min(size-n, math.MaxInt))); err != nil {
			break
		}
		var sent int64
		piece.N = int64(taken)
		sent, err = dst.ReadFrom(&piece)
		w.pacer.spend(w.ctx, int(sent), err != nil || piece.N > 0)
		n += sent
	}
	return n, err
}
