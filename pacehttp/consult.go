package pacehttp

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"time"
)

// maxPeek is far more than any API's error needs, and keeps a download out of memory.
const maxPeek = 1 << 20

var errPeekedTooFar = errors.New("pacehttp: PauseFor may read only the first MiB of a body")

// consult takes the advice of the function given to [PauseFor], if that decides.
func (a *advice) consult(decide func(*http.Response) (time.Duration, bool), resp *http.Response) bool {
	pause, decided := show(resp, decide)
	if decided && pause > 0 {
		*a = advice{stop: true, refused: true, timed: true, pause: pause}
	}
	return decided
}

// show calls decide with a copy of resp, and puts back what it reads of the body.
func show(resp *http.Response, decide func(*http.Response) (time.Duration, bool)) (time.Duration, bool) {
	shown := *resp
	if resp.Body == nil || resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols {
		shown.Body = http.NoBody
		return decide(&shown)
	}
	peek := &peek{body: resp.Body}
	shown.Body = io.NopCloser(peek)
	pause, decided := decide(&shown)
	if peek.seen.Len() > 0 || peek.err != nil {
		resp.Body = replay{peek}
	}
	return pause, decided
}

// peek reads a body and keeps what it has read.
type peek struct {
	body io.ReadCloser
	seen bytes.Buffer
	err  error // that ended the body, which need not give it twice
}

func (p *peek) Read(to []byte) (n int, _ error) {
	left := maxPeek - p.seen.Len()
	if p.err != nil {
		return 0, p.err
	}
	if left == 0 {
		return 0, errPeekedTooFar
	}
	n, p.err = p.body.Read(to[:min(len(to), left)])
	p.seen.Write(to[:n])
	return n, p.err
}

// replay is a body as it was before a peek.
type replay struct{ peeked *peek }

func (r replay) Read(to []byte) (int, error) {
	switch p := r.peeked; {
	case p.seen.Len() > 0:
		return p.seen.Read(to)
	case p.err != nil:
		return 0, p.err
	default:
		return p.body.Read(to)
	}
}

func (r replay) Close() error { return r.peeked.body.Close() }
