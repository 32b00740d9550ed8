//go:build !unix

package storetest

// Freeze skips the test: only Unix can stop a process.
func (p *Process) Freeze() (thaw func()) {
	p.t.Skip("freezing a process needs SIGSTOP")
	return nil
}
