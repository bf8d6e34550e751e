package commit_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
)

// slowStore takes a set time for each commit. The tests run on synctest's clock, so times are exact.
type slowStore struct {
	// behave returns how long a commit with these ids takes, and its error.
	behave func(ids []string) (time.Duration, error)
	locked func(id string) bool

	mu      sync.Mutex
	commits [][]string
}

func (*slowStore) Writers() int { return 8 }

func (s *slowStore) Apply(ctx context.Context, calls []*dal.Call) error {
	var ids []string
	for _, call := range calls {
		for i, op := range call.Ops {
			if call.Results[i] = (dal.Result{State: spec.Ready}); s.locked != nil && s.locked(op.ID) {
				call.Results[i] = dal.Result{Err: database.ErrContended}
			} else {
				ids = append(ids, op.ID)
			}
		}
	}
	takes, err := s.behave(ids)
	select {
	case <-time.After(takes):
	case <-ctx.Done():
		return database.ErrUnreachable
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && len(ids) > 0 {
		s.commits = append(s.commits, ids)
	}
	return err
}

func takesAMillisecond([]string) (time.Duration, error) { return time.Millisecond, nil }

func ops(ids ...string) (list []dal.Op) {
	for _, id := range ids {
		list = append(list, dal.Op{Verb: dal.Confirm, ID: id})
	}
	return list
}

func TestLoneCallWaitsForNothingAndConcurrentCallsShareACommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &slowStore{behave: takesAMillisecond}
		c, began := commit.New(store), time.Now()
		var callers sync.WaitGroup
		callers.Go(func() {
			c.Do(t.Context(), ops("first")...)
			assert.Equal(t, time.Millisecond, time.Since(began))
		})
		synctest.Wait()
		for i := range 50 {
			callers.Go(func() { assert.NoError(t, c.Do(t.Context(), ops(fmt.Sprint(i))...)[0].Err) })
		}
		callers.Wait()
		c.Wait()
		require.Len(t, store.commits, 2)
		require.Len(t, store.commits[1], 50)
	})
}

func TestOpThatSpoilsACommitFailsAloneAndTheRestKeepTheirOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &slowStore{behave: func(ids []string) (time.Duration, error) {
			if slices.Contains(ids, "bad") {
				return 0, database.ErrRejected
			}
			return 0, nil
		}}
		results := commit.New(store).Do(t.Context(), ops("a", "b", "bad", "c", "d")...)
		for i, result := range results {
			require.Equal(t, i == 2, errors.Is(result.Err, database.ErrRejected))
		}
		require.Equal(t, []string{"a", "b", "c", "d"}, slices.Concat(store.commits...))
	})
}

func TestLockedRowIsRetriedUntilItIsFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		free := time.Now().Add(time.Second)
		store := &slowStore{behave: takesAMillisecond, locked: func(id string) bool { return id == "locked" && time.Now().Before(free) }}
		results := commit.New(store).Do(t.Context(), ops("locked", "other")...)
		require.Equal(t, []dal.Result{{State: spec.Ready}, {State: spec.Ready}}, results)
		require.Equal(t, [][]string{{"other"}, {"locked"}}, store.commits)
	})
}

func TestRowThatStaysLockedDoesNotKeepTheOtherResultsWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := commit.New(&slowStore{behave: takesAMillisecond, locked: func(id string) bool { return id == "locked" }})
		began := time.Now()
		results := c.DoWithLockTimeout(t.Context(), 500*time.Millisecond, ops("locked", "other")...)
		require.Equal(t, []dal.Result{{Err: database.ErrContended}, {State: spec.Ready}}, results)
		require.Less(t, time.Since(began), time.Second)
	})
}

func TestCallThatNeedsManyCommitsGoesOnWhileItGetsSomewhere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		full := false // each commit takes one op
		c := commit.New(&slowStore{
			locked: func(string) (was bool) {
				was, full = full, true
				return was
			},
			behave: func([]string) (time.Duration, error) {
				full = false
				return 10 * time.Millisecond, nil
			},
		})
		for _, result := range c.DoWithLockTimeout(t.Context(), 500*time.Millisecond, ops(slices.Repeat([]string{"wide"}, 200)...)...) {
			require.NoError(t, result.Err)
		}
	})
}

func TestSlowCommitDoesNotHoldUpTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := commit.New(&slowStore{behave: func(ids []string) (time.Duration, error) {
			if ids[0] == "slow" {
				return 5 * time.Second, nil
			}
			return 0, nil
		}})
		began := time.Now()
		go c.Do(t.Context(), ops("slow")...)
		synctest.Wait()
		require.NoError(t, c.Do(t.Context(), ops("quick")...)[0].Err)
		require.Less(t, time.Since(began), 100*time.Millisecond)
		c.Wait()
	})
}

func TestStalledDatabaseGetsPromptRefusalsAndThenRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recovers := time.Now().Add(5 * time.Second)
		c := commit.New(&slowStore{behave: func([]string) (time.Duration, error) { return time.Until(recovers), nil }})
		for range 20 {
			go c.Do(t.Context(), ops("early")...)
			time.Sleep(100 * time.Millisecond)
		}
		asked := time.Now()
		require.ErrorIs(t, c.Do(t.Context(), ops("refused")...)[0].Err, spec.Unavailable)
		require.Zero(t, time.Since(asked))
		c.Wait()
		require.NoError(t, c.Do(t.Context(), ops("later")...)[0].Err)
	})
}
