package pacehttp

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/adapter"
)

// holdPlace sends a request, and frees its grant's place however the call ends.
func holdPlace(req *http.Request, grant *pace.Grant, send func() (*http.Response, error)) (resp *http.Response, err error) {
	defer func() { // on a panic too, when there is no response
		if err != nil || resp == nil || !adapter.InFlight(grant) || !hasBody(req, resp) {
			grant.Done()
		} else {
			resp.Body = holding(req.Context(), resp, grant)
		}
	}()
	return send()
}

// hasBody is false where callers commonly neither read nor close.
func hasBody(req *http.Request, resp *http.Response) bool {
	// Only HTTP/1 says so with NoBody.
	empty := resp.ProtoMajor > 1 && resp.ContentLength == 0 ||
		resp.StatusCode == http.StatusNoContent || resp.StatusCode == http.StatusNotModified
	return resp.Body != nil && resp.Body != http.NoBody && req.Method != http.MethodHead && !empty
}

func holding(ctx context.Context, resp *http.Response, grant *pace.Grant) io.ReadCloser {
	body := &heldBody{ReadCloser: resp.Body, grant: grant}
	// An upgraded connection outlives its request's context.
	if ctx.Done() != nil && resp.StatusCode != http.StatusSwitchingProtocols {
		body.stopWatching = context.AfterFunc(ctx, grant.Done)
	}
	if conn, ok := resp.Body.(io.Writer); ok {
		return heldConn{body, conn}
	}
	return body
}

// heldBody frees a place when it ends.
type heldBody struct {
	io.ReadCloser
	grant        *pace.Grant
	stopWatching func() bool // nil if the context is not watched
}

func (b *heldBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.end()
	}
	return n, err
}

func (b *heldBody) Close() error {
	defer b.end()
	return b.ReadCloser.Close()
}

func (b *heldBody) end() {
	if b.stopWatching != nil {
		b.stopWatching()
	}
	b.grant.Done()
}

// heldConn has the methods that net/http gives to an upgraded connection.
type heldConn struct {
	*heldBody
	io.Writer
}

func (c heldConn) CloseWrite() error {
	if conn, ok := c.Writer.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return fmt.Errorf("CloseWrite: %w", http.ErrNotSupported)
}
