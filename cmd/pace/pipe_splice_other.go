//go:build !linux

package main

// spliceBetween does nothing, as only Linux moves bytes without copying them.
func spliceBetween(*pipeInput, *pipeOutput) (done func()) { return func() {} }
