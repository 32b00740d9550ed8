//go:build !unix

package main

import "io"

// watchReader does nothing here: the next write tells that the reader has gone.
func watchReader(io.Writer, func()) (stop func()) { return func() {} }
