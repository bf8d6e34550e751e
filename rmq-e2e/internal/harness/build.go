package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// builds holds a func() (string, error) for each package, so that one test process builds it once.
var builds sync.Map

// Binary returns the path of rmq, rmq-service, rmq-schedule or rmq-cms.
// RMQ_TEST_BIN names a folder of binaries to use in place of fresh ones.
func Binary(t testing.TB, name string) string {
	t.Helper()
	if dir := os.Getenv("RMQ_TEST_BIN"); dir != "" {
		return filepath.Join(dir, name)
	}
	module := name
	if name == "rmq" {
		module = "rmq-cli"
	}
	return Build(t, module+"/cmd/"+name)
}

// Build builds a main package, given by its folder in the checkout, and returns the program's path.
// The program has the race detector if the test has.
func Build(t testing.TB, folder string) string {
	t.Helper()
	once, _ := builds.LoadOrStore(folder, sync.OnceValues(func() (string, error) { return build(folder) }))
	path, err := once.(func() (string, error))()
	require.NoError(t, err)
	return path
}

// build shares its output with other test processes. They take turns, and go links only what is out of date.
func build(folder string) (string, error) {
	dir, args := filepath.Join(servertest.Root(), ".run", "test-bin"), []string{"build", "-buildvcs=false"}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		dir, args = dir+"-race", append(args, "-race")
	}
	path := filepath.Join(dir, folder, filepath.Base(folder))
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return "", err
	}
	lock, err := os.Open(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	cmd := exec.Command("go", append(args, "-o", path, "./"+folder)...) //nolint:gosec // a folder of this checkout
	cmd.Dir = servertest.Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", folder, err, out)
	}
	return path, nil
}
