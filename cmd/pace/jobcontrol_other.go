//go:build !unix

package main

import "os"

// Only Unix shells suspend a job or put it in the background.

func inForeground(*os.File) bool { return true }

func notifySuspend() chan os.Signal { return make(chan os.Signal) }

func suspend() {}
