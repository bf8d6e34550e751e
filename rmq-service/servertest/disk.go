package servertest

import (
	"os/exec"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// PID returns the id of the running server.
func (p *Private) PID() int {
	pid, err := strconv.Atoi(p.run("pid"))
	require.NoError(p.t, err)
	return pid
}

// LimitFiles stands in for a full disk: a process that the test started, and its future children,
// can write no file beyond size, which is a number of bytes or "unlimited".
func LimitFiles(t testing.TB, pid int, size string) {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "prlimit", "--pid", strconv.Itoa(pid), "--fsize="+size+":").CombinedOutput() //nolint:gosec // numbers
	require.NoError(t, err, "prlimit, from util-linux: %s", out)
}
