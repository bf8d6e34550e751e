package harness

import "syscall"

// dieWithTest makes the kernel end a child whose test crashed or timed out.
func dieWithTest() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
