//go:build !linux

package postgres

import "syscall"

// passageCaps is empty: only Linux has capabilities.
var passageCaps [][]uintptr

func grant(*syscall.SysProcAttr, []uintptr) (prepare func()) { return nil }
