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

// builds holds a func() (string, error) for each program, so that one test process builds it once.
var builds sync.Map

// program is a main package, given by its folder in the checkout.
type program struct {
	folder string
	race   bool
}

func command(name string) program {
	if name == "rmq" {
		return program{folder: "rmq-cli/cmd/rmq"}
	}
	return program{folder: name + "/cmd/" + name}
}

// Binary returns the path of rmq, rmq-service, rmq-schedule or rmq-cms.
func Binary(t testing.TB, name string) string { return command(name).path(t) }

// Build returns the path of the program whose main package is in a folder of the checkout.
func Build(t testing.TB, folder string) string { return program{folder: folder}.path(t) }

// UnderRace reports whether the test has the race detector.
func UnderRace() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// path builds the program, unless RMQ_TEST_BIN names a folder of finished ones, as it does in make test.
func (p program) path(t testing.TB) string {
	t.Helper()
	if dir := os.Getenv("RMQ_TEST_BIN"); dir != "" {
		if p.race {
			dir = filepath.Join(dir, "race")
		}
		return filepath.Join(dir, filepath.Base(p.folder))
	}
	once, _ := builds.LoadOrStore(p, sync.OnceValues(p.build))
	path, err := once.(func() (string, error))()
	require.NoError(t, err)
	return path
}

// build shares its output with other test processes. They take turns, and go links only what is out of date.
func (p program) build() (string, error) {
	folder, dir, args := p.folder, filepath.Join(servertest.Root(), ".run", "test-bin"), []string{"build", "-buildvcs=false"}
	if p.race {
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
