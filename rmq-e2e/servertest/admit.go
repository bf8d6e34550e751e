package servertest

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// slotsPerCore bounds the tests that run at once, because those that wait may all wake together.
	slotsPerCore = 8
	// busyPerCore is the number of runnable threads from which a core has no time for another test.
	busyPerCore = 3
	// The load is the mean of this many samples, which gives the test admitted last the time to show in it.
	loadSamples, sampleGap = 10, 10 * time.Millisecond
)

var (
	// admitted holds the names of this process's running tests.
	admitted sync.Map
	// turn lets one test of this process at a time wait for the lock that all processes share.
	turn sync.Mutex
)

// Admit waits until the machine has time for t, which then counts as running until it ends.
//
// The product's timeouts are real, so tests that starve one another fail. Across all packages, as many tests as there
// are cores can always run, and more only while the cores are not busy. A slow machine thus makes the suite longer.
//
// Everything that starts a program or a server calls Admit. A subtest runs on its parent's admission, and a benchmark needs none.
func Admit(tb testing.TB) {
	t, isTest := tb.(*testing.T)
	if !isTest || isAdmitted(t.Name()) {
		return
	}
	t.Helper()
	turn.Lock()
	defer turn.Unlock()
	dir := filepath.Join(Root(), ".run", "test-slots")
	require.NoError(t, os.MkdirAll(dir, 0o750))
	queue := openLock(t, dir, "queue")
	defer queue.Close()
	require.NoError(t, syscall.Flock(int(queue.Fd()), syscall.LOCK_EX))

	cores := runtime.GOMAXPROCS(0)
	for spare := false; ; spare = hasSpareTime(cores) {
		slot, running := freeSlot(t, dir, cores*slotsPerCore)
		if slot == nil {
			continue
		}
		if running < cores || spare {
			admitted.Store(t.Name(), true)
			t.Cleanup(func() {
				admitted.Delete(t.Name())
				require.NoError(t, slot.Close())
			})
			return
		}
		require.NoError(t, slot.Close())
	}
}

func isAdmitted(test string) (found bool) {
	admitted.Range(func(name, _ any) bool {
		found = strings.HasPrefix(test+"/", name.(string)+"/")
		return !found
	})
	return found
}

// freeSlot locks a slot if one is free, and counts those that are not. The kernel frees the slots of a process that ends.
func freeSlot(t *testing.T, dir string, slots int) (free *os.File, taken int) {
	for i := range slots {
		slot := openLock(t, dir, strconv.Itoa(i))
		switch {
		case syscall.Flock(int(slot.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil:
			taken++
		case free == nil:
			free = slot
			continue
		}
		require.NoError(t, slot.Close())
	}
	return free, taken
}

func openLock(t *testing.T, dir, name string) *os.File {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_CREATE|os.O_RDONLY, 0o600)
	require.NoError(t, err)
	return file
}

// hasSpareTime watches how many threads of the machine can run. Only Linux tells.
func hasSpareTime(cores int) bool {
	total := 0
	for range loadSamples {
		runnable := cores * busyPerCore
		time.Sleep(sampleGap)
		if text, err := os.ReadFile("/proc/loadavg"); err == nil {
			_, _ = fmt.Sscanf(strings.Fields(string(text))[3], "%d/", &runnable) // a failure leaves the core busy
		}
		total += runnable
	}
	return total < loadSamples*cores*busyPerCore
}
