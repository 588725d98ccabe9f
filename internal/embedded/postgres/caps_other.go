//go:build !linux

package postgres

import "syscall"

// directoryCapabilities is empty, and keepCapabilities does nothing, because only Linux has
// capabilities. See caps_linux.go.
var directoryCapabilities []uintptr

func keepCapabilities(*syscall.SysProcAttr, []uintptr) (prepareThread func()) { return nil }
