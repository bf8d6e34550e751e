package harness

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// sharedSystems holds a *sharedSystem for each config.
var sharedSystems sync.Map

type sharedSystem struct {
	// users counts the tests that use the system or wait for their turn to.
	users atomic.Int32
	// entering is held from before a test's admission until the system is ready. Tests that were admitted during the
	// start would seem to need no time, and then all begin at once.
	entering sync.Mutex

	mu     sync.Mutex
	system *System
	owner  *owner
}

// Shared returns a view of the system that the package's tests with an equal config share. It is for tests that stop no
// process and need only queues of their own. The first test starts the system and the last one ends it.
func Shared(t *testing.T, config Config) *Fixture {
	t.Helper()
	entry, _ := sharedSystems.LoadOrStore(fmt.Sprintf("%#v", config), new(sharedSystem))
	return entry.(*sharedSystem).enter(t, config).Fixture(t)
}

func (s *sharedSystem) enter(t *testing.T, config Config) *System {
	s.users.Add(1)
	s.entering.Lock()
	defer s.entering.Unlock()
	servertest.Admit(t)
	t.Cleanup(func() { s.leave(t) })

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.owner == nil {
		s.owner = new(owner)
	}
	if s.system == nil {
		s.owner.TB = t
		s.system = Start(s.owner, config)
	}
	return s.system
}

func (s *sharedSystem) leave(t *testing.T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users.Add(-1) == 0 {
		ending := s.owner
		s.system, s.owner, ending.TB = nil, nil, t
		for _, cleanup := range slices.Backward(ending.cleanups) {
			cleanup()
		}
	} else if t.Failed() && s.system != nil {
		for _, p := range s.system.Processes() {
			p.showLog(t)
		}
	}
}

// owner keeps what a shared system needs beyond the end of one test. Failures go to the test that starts the
// system or ends it, so it is the last test that reports a daemon's data race.
type owner struct {
	testing.TB
	cleanups []func()
}

func (o *owner) Cleanup(cleanup func()) { o.cleanups = append(o.cleanups, cleanup) }

func (*owner) Context() context.Context { return context.Background() }

func (o *owner) TempDir() string {
	dir, err := os.MkdirTemp("", "rmq-shared")
	require.NoError(o, err)
	o.Cleanup(func() { require.NoError(o, os.RemoveAll(dir)) })
	return dir
}
