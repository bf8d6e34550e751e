//go:build !linux

package harness

import "syscall"

// dieWithTest has no means here, so a test that crashes leaves its children running.
func dieWithTest() *syscall.SysProcAttr { return nil }
