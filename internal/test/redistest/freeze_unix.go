//go:build unix

package redistest

import "syscall"

// Freeze stops the server's process, which leaves its connections open and
// silent, until thaw is called.
func (s *Server) Freeze() (thaw func()) {
	signal := func(sig syscall.Signal) {
		if err := s.process.Signal(sig); err != nil {
			s.t.Error(err)
		}
	}
	signal(syscall.SIGSTOP)
	return func() { signal(syscall.SIGCONT) }
}
