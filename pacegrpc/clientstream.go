package pacegrpc

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/adapter"
)

// clientStream charges for messages, and heeds how the stream ends.
type clientStream struct {
	grpc.ClientStream
	ctx         context.Context
	cancel      context.CancelFunc
	gate        *gate
	limiter     pace.Pauser
	method      string
	oneResponse bool
	opening     pace.Grant // zero under PerMessage

	unreported atomic.Pointer[pace.Grant] // the latest grant, if its limiter learns
	refusal    atomic.Pointer[error]
	finished   atomic.Bool // a send or a receive has seen the end
}

// open opens the stream beneath, and sees to it that its end frees its place.
func (s *clientStream) open(streamer grpc.Streamer, desc *grpc.StreamDesc, conn *grpc.ClientConn, opts []grpc.CallOption) (err error) {
	s.awaitReport(&s.opening)
	inFlight := adapter.InFlight(&s.opening)
	if inFlight || s.gate.metered != 0 {
		s.ctx, s.cancel = context.WithCancel(s.ctx)
	}
	if inFlight {
		// A caller may leave without a last receive: by its context, or by closing
		// the connection, which only gRPC sees.
		stop := context.AfterFunc(s.ctx, s.opening.Done)
		opts = append(slices.Clip(opts), grpc.OnFinish(func(error) {
			stop()
			s.opening.Done()
		}))
	}
	opened := false
	defer func() { // on a panic too
		if !opened {
			s.end()
		}
	}()
	s.ClientStream, err = streamer(s.ctx, desc, conn, s.method, opts...)
	opened = err == nil
	return err
}

func (s *clientStream) SendMsg(message any) error {
	if err := s.admit(Requests, message); err != nil {
		if s.finished.Load() {
			return io.EOF // as gRPC does: RecvMsg has the status
		}
		return err
	}
	err := s.ClientStream.SendMsg(message)
	if err != nil && !errors.Is(err, io.EOF) {
		s.finish(err)
	}
	return err
}

// RecvMsg charges after receiving, so that a quiet stream and its end are free.
func (s *clientStream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if refusal := s.refusal.Load(); refusal != nil {
		return *refusal // rather than the cancellation that it caused
	}
	if err != nil {
		s.finish(err)
		return err
	}
	s.accept()
	if err = s.admit(Responses, message); err == nil && s.oneResponse {
		s.finish(io.EOF)
	}
	return err
}

func (s *clientStream) finish(err error) {
	defer s.end()
	if s.finished.Swap(true) {
		return
	}
	if errors.Is(err, io.EOF) {
		s.accept()
		return
	}
	grant := s.unreported.Swap(nil)
	if grant == nil {
		grant = &pace.Grant{} // with nothing left to report through, a pause must do
	}
	s.gate.heed(s.ctx, s.limiter, grant, err, s.Trailer())
}

func (s *clientStream) end() {
	s.opening.Done()
	s.cancel()
}

// awaitReport makes grant the one that hears of the server's next answer. The
// stream has outlived the one before, so that was accepted.
func (s *clientStream) awaitReport(grant *pace.Grant) {
	if adapter.Learns(grant) {
		s.accept()
		s.unreported.Store(new(*grant))
	}
}

func (s *clientStream) accept() {
	if s.unreported.Load() == nil {
		return // spares the usual message a write
	}
	if grant := s.unreported.Swap(nil); grant != nil {
		grant.Accepted()
	}
}

func (s *clientStream) admit(direction Messages, message any) error {
	if s.gate.metered&direction == 0 {
		return nil
	}
	var grant pace.Grant
	d := s.gate.admitMessage(s.ctx, s.limiter, s.method, message, &grant)
	if d == nil {
		s.awaitReport(&grant)
		return nil
	}
	if !d.abandoned {
		s.refusal.CompareAndSwap(nil, new(s.gate.answer(s.ctx, s.method, d)))
		s.cancel()
	}
	if refusal := s.refusal.Load(); refusal != nil {
		return *refusal
	}
	return d
}
