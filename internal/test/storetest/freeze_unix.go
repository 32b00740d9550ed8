//go:build unix

package storetest

import "syscall"

// Freeze stops the process, as a debugger or a suspended machine would, until thaw is called.
func (p *Process) Freeze() (thaw func()) {
	check(p.t, p.cmd.Process.Signal(syscall.SIGSTOP))
	return func() { check(p.t, p.cmd.Process.Signal(syscall.SIGCONT)) }
}
