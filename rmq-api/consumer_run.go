package rmq

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
)

// staleClearance is how long the first jobs of a batch may wait for the others to be cleared, before they are cleared again.
const staleClearance = 250 * time.Millisecond

// start has a handler's place for a batch, which under Consume is one job. It gives that up, whatever happens.
func (co *consumer) start(jobs []*job) {
	awaitRescues()
	admission, err := jobs[0].admit()
	mayNotStart := func(j *job) bool { return !j.mayStart(admission, err) }
	began, several := time.Now(), len(jobs) > 1
	if jobs = slices.DeleteFunc(jobs, mayNotStart); several && time.Since(began) > staleClearance {
		jobs = slices.DeleteFunc(jobs, mayNotStart)
	}
	if len(jobs) > 0 {
		co.handle(jobs, admission)
		return
	}
	admission.leave()
	co.buffer.freePlace(0, 0)
}

// mayStart reports whether j's handler may start now. If not, it sees to the job. It takes the error of the admission.
func (j *job) mayStart(admission *admission, err error) bool {
	if err == nil {
		err = j.clearToStart(admission.status())
	}
	switch {
	case errors.Is(err, errStaleCopy):
		go j.drop()
	case err != nil:
		go j.giveBack(reasonShutdown)
	case j.turn == nil && j.crashes() >= suspectAfter:
		j.buffer.forget() // so that others go on while it waits
		go j.awaitTurn()
	default:
		return true
	}
	return false
}

// handle runs the handler. The jobs end when that returns, or soon after its context has ended.
func (co *consumer) handle(jobs []*job, admission *admission) {
	ctx, cancel := co.handlerContext()
	defer cancel()
	batch, began := slice.Map(jobs, (*job).copyForHandler), time.Now()
	id := batch[0].ID
	if admission.limit > 0 {
		defer time.AfterFunc(admission.limit, func() { jobs[0].endIsolation(admission) }).Stop()
	}
	var finished atomic.Bool
	finish := func(results []error) bool {
		if finished.Swap(true) {
			return false
		}
		co.buffer.freePlace(max(1, time.Since(began)), len(jobs))
		eachAtOnce(len(jobs), func(i int) { jobs[i].conclude(ctx, resultAt(results, i), len(jobs) > 1) })
		admission.leave()
		return true
	}
	stop := context.AfterFunc(ctx, func() {
		time.AfterFunc(returnGrace, func() {
			if finish(allFail(len(jobs), errNotReturned)) {
				co.log.Error("rmq: a handler ignores the end of its context, and is left running", "id", id)
			}
		})
	})
	var results []error
	returned := false
	defer func() {
		if !returned {
			results = allFail(len(jobs), errExited)
		}
		if stop(); finish(results) {
			return
		}
		for i, j := range jobs {
			if resultAt(results, i) == nil {
				j.ackLate()
			}
		}
	}()
	results, returned = co.handler(ctx, batch), true
}

func (co *consumer) handlerContext() (context.Context, context.CancelFunc) {
	if co.cfg.HandlerTimeout < 0 {
		return context.WithCancel(co.work)
	}
	return context.WithTimeoutCause(co.work, co.cfg.HandlerTimeout, ErrHandlerTimeout)
}

// eachAtOnce calls do for each number below count at the same time, so that their reports share a request.
func eachAtOnce(count int, do func(i int)) {
	var others sync.WaitGroup
	for i := 1; i < count; i++ {
		others.Go(func() { do(i) })
	}
	do(0)
	others.Wait()
}

// handlerFault is the error of all messages of a handler that gave no results, which says nothing about any one of them.
type handlerFault struct{ error } //nolint:errname // it only marks an error

var (
	errNotReturned = errors.New("it has not returned")
	errExited      = errors.New("the handler's goroutine exited")
)

func allFail(count int, err error) []error { return slices.Repeat([]error{handlerFault{err}}, count) }

// resultAt reads the results of a guarded handler.
func resultAt(results []error, i int) error {
	if len(results) == 0 {
		return nil
	}
	return results[i]
}

// guarded turns a handler's panic into errors, logs its failures, and sees to it that it gives no result or one for each message.
func (co *consumer) guarded(handler BatchHandler) BatchHandler {
	call := func(ctx context.Context, batch []*Delivery) (results []error, err error) {
		defer recoverAsError(co.log, &err, batch)
		given := slices.Clone(batch)
		switch results = handler(ctx, given); {
		case len(results) == 0:
			return nil, nil
		case len(results) != len(batch):
			err = fmt.Errorf("the handler gave %d results for %d messages", len(results), len(batch))
		case !slices.Equal(given, batch):
			err = errors.New("the handler has reordered its batch, so its results cannot be matched")
		default:
			return results, nil
		}
		co.log.Error("rmq: the handler failed", "error", err)
		return nil, err
	}
	return func(ctx context.Context, batch []*Delivery) []error {
		results, err := call(ctx, batch)
		if err != nil {
			return allFail(len(batch), err)
		}
		for i, err := range results {
			if err != nil {
				co.log.Warn("rmq: the handler failed", "id", batch[i].ID, "attempt", batch[i].Attempt, "error", err.Error())
			}
		}
		return results
	}
}

// recoverAsError is for defer. It turns the panic of a batch's handler into its error.
func recoverAsError(log *slog.Logger, err *error, batch []*Delivery) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v", cause)
		log.Error("rmq: the handler panicked", "id", batch[0].ID, "attempt", batch[0].Attempt, "messages", len(batch), "error", *err, "stack", string(debug.Stack()))
	}
}
