package bulk

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/jobs"
	"github.com/reliable-message/rmq/rmq-dal/lists"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-service/internal/browse"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
)

const (
	stepSize = 500
	// passingStepSize is that of a backfill to an ordered queue, where each message may have to lock many of its key.
	passingStepSize = 100
	// A job with a rate takes about this many steps a second.
	stepsPerSecond = 4
	stepLease      = commit.CallTimeout + 2*time.Second
	// idlePoll is how soon a replica notices a job that another one started and then left.
	idlePoll     = 2 * time.Second
	purgeEvery   = time.Hour
	jobRetention = 30 * 24 * time.Hour
)

// progress is how far a job has come.
type progress struct {
	After lists.Position `json:"after"`
	// Pending is the messages of a step that was claimed and has not ended.
	Pending []string `json:"pending,omitempty"`
	// Last is set when no step follows the pending one.
	Last bool `json:"last,omitempty"`
	// Discarding the first message of a key lets the next one go out, which the job may be about to discard too.
	// So a first pass keeps those, and counts them in Kept. A second pass takes them, up to where the first one ended.
	Kept       int64           `json:"kept,omitempty"`
	SecondPass *lists.Position `json:"second_pass,omitempty"`
	// Again is set when the pending messages come before their turn in the walk, which then does not move on.
	Again bool  `json:"again,omitempty"`
	Skips skips `json:"skips,omitempty"`
}

// sortedIDs are the next messages of a replay, in the order of their confirms. They hold while the job has this version.
type sortedIDs struct {
	version int64
	ids     []string
}

// Run advances jobs, and purges old ones, until ctx ends. A step that is under way then is finished first.
func (j *Jobs) Run(ctx context.Context) {
	for purgeAt := time.Now(); ctx.Err() == nil; {
		stepCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepLease)
		if time.Now().After(purgeAt) {
			purgeAt = time.Now().Add(purgeEvery)
			j.faults.Note("purge old jobs", j.jobs.Purge(stepCtx, j.store.Now()-jobRetention.Milliseconds()))
		}
		wait, err := j.Advance(stepCtx)
		cancel()
		j.faults.Note("advance a job", err)
		select {
		case <-ctx.Done():
		case <-j.wake:
		case <-time.After(wait):
		}
	}
}

// Advance takes the step that is due first, if one is, and returns how long to wait before the next call.
func (j *Jobs) Advance(ctx context.Context) (time.Duration, error) {
	job, found, err := j.jobs.Next(ctx)
	if err != nil || !found {
		clear(j.sorted)
		return idlePoll, err
	}
	if wait := spec.Millis(job.DueAt - j.store.Now()); wait > 0 {
		return min(wait, idlePoll), nil
	}
	switch err = j.step(ctx, job); {
	case err == nil:
		return 0, nil
	case errors.Is(err, spec.Unavailable):
		return idlePoll, err
	}
	// Repeating it would not help, and would hold up the other jobs.
	job.Remark = wire.EncodeError(err).Message
	return idlePoll, errors.Join(err, j.save(ctx, job, spec.JobFailed))
}

func (j *Jobs) step(ctx context.Context, job *jobs.Job) error {
	var r request
	var p progress
	if err := cmp.Or(json.Unmarshal(job.Request, &r), json.Unmarshal(job.Progress, &p)); err != nil {
		return err
	}
	began := j.store.Now()
	var ahead []string
	if len(p.Pending) == 0 && !p.Last {
		var err error
		if ahead, err = j.pick(ctx, job, r, &p); err != nil {
			return err
		}
	}
	job.DueAt, job.Progress = j.store.Now()+stepLease.Milliseconds(), encode(p)
	if claimed, err := j.jobs.Save(ctx, job, true); err != nil || !claimed {
		return err
	}
	j.sorted[job.ID] = sortedIDs{version: job.Version + 1, ids: ahead} // the end of this step raises it once more
	if err := j.apply(ctx, job, r, &p); err != nil {
		return err
	}
	if p.Last && p.Kept > 0 {
		p = progress{Pending: p.Pending, SecondPass: new(p.After), Skips: p.Skips}
	}
	job.DueAt = began
	if r.Rate > 0 && !p.Last {
		job.DueAt += int64(float64(len(p.Pending)) / r.Rate * 1000)
	}
	if unmet := r.Total.Value - job.Changed - job.Skipped; p.Last && unmet > 0 {
		job.Skipped += unmet
		p.Skips.add(admin.SkipUnmet, unmet)
	}
	p.Pending = nil
	job.Progress = encode(p)
	if !p.Last {
		return j.save(ctx, job, "")
	}
	return j.save(ctx, job, spec.JobDone)
}

// pick chooses the messages of the next step, and returns those that it has read ahead.
func (j *Jobs) pick(ctx context.Context, job *jobs.Job, r request, p *progress) (ahead []string, err error) {
	size, tried := int64(stepSize), job.Changed+job.Skipped+p.Kept
	if q := j.store.Catalog().Queues[r.ToQueue]; q != nil && q.Ordered {
		size = passingStepSize
	}
	if r.Rate > 0 {
		size = max(1, min(size, int64(r.Rate/stepsPerSecond)))
	}
	if r.Limit > 0 {
		size = min(size, r.Limit-tried)
	}
	if sorted := j.sorted[job.ID]; sorted.version == job.Version && len(sorted.ids) > 0 {
		p.Pending, p.Again = sorted.ids, true
	} else if err := j.readPage(ctx, r, p, int(size)); err != nil {
		return nil, err
	}
	count := min(len(p.Pending), int(size))
	p.Pending, ahead = p.Pending[:count], p.Pending[count:]
	p.Last = p.Last || (r.Limit > 0 && tried+int64(count) >= r.Limit)
	return ahead, nil
}

// readPage makes the walk's next page pending, or the messages that must go before it.
func (j *Jobs) readPage(ctx context.Context, r request, p *progress, size int) error {
	if r.ToQueue != "" { // the bindings pick its messages
		if _, err := j.store.Reload(ctx); err != nil {
			return err
		}
	}
	page, err := browse.Oldest(ctx, j.store, r.messages(), p.After, size)
	if err != nil {
		return err
	}
	if end := p.SecondPass; end != nil && r.Limit > 0 {
		beyond := func(e lists.Entry) bool { return lists.Span{OldestFirst: true}.Compare(e.Position, *end) > 0 }
		if i := slices.IndexFunc(page.Entries, beyond); i >= 0 {
			page.Entries, page.More = page.Entries[:i], false
		}
	}
	if p.Pending, p.Again = browse.IDs(page.Entries), false; r.joinsChains() {
		p.Pending, p.Again, err = browse.InConfirmOrder(ctx, j.store, r.messages(), p.After, page.Entries)
	}
	if !p.Again {
		p.After, p.Last = page.Next, !page.More
	}
	return err
}

// apply changes messages, and adds the outcomes to the job's counts. After an error the whole step is repeated.
func (j *Jobs) apply(ctx context.Context, job *jobs.Job, r request, p *progress) error {
	ids := p.Pending
	verb, err := r.verb()
	if err != nil {
		return err
	}
	reason := strings.TrimSpace(r.Reason + " (job " + job.ID + ")")
	op := dal.Op{
		Verb: verb, Actor: job.CreatedBy, Reason: reason, Job: job.ID, UnchangedSince: r.Query.AsOf,
		KeepFirst: p.SecondPass == nil, RunAgain: r.Inbox == admin.InboxRun, Queue: r.ToQueue, ResolvesDead: r.ResolvesDead,
	}
	changedID := func(id string) string { return id }
	if verb == dal.Backfill { // it needs no guard, since it cannot act twice
		op.UnchangedSince, changedID = 0, func(id string) string { return dal.DeliveryID(id, r.ToQueue) }
	}
	ops := slice.Map(ids, func(id string) dal.Op { op.ID = id; return op })
	var refused, reasons []string
	var kept, died int64
	for i, result := range j.committer.Do(ctx, ops...) {
		switch err := result.Err; {
		case err == nil && result.State == spec.Dead && (verb == dal.Resend || verb == dal.Redeliver):
			died++
		case err == nil:
		case errors.Is(err, dal.ErrFirstInChain):
			kept++
		case errors.Is(err, spec.Unavailable):
			return err
		case p.Again && (spec.CodeOf(err) == spec.Internal || errors.Is(err, dal.ErrDeliveryIDTaken)): // the walk would never get past it
			return err
		default:
			j.faults.Note("change a message of a job", err)
			refused, reasons = append(refused, changedID(ids[i])), append(reasons, wire.EncodeError(err).Message)
		}
	}
	var own []string
	if len(refused) > 0 { // An earlier try of this step may have changed them. Their timelines tell.
		if own, err = j.store.WithEvent(ctx, refused, reason); err != nil {
			return err
		}
	}
	skipped := died
	if died > 0 {
		job.Remark = admin.SkipDiedAgain
		p.Skips.add(admin.SkipDiedAgain, died)
	}
	for i, id := range refused {
		if !slices.Contains(own, id) {
			skipped, job.Remark = skipped+1, reasons[i]
			p.Skips.add(reasons[i], 1)
		}
	}
	job.Changed, job.Skipped, p.Kept = job.Changed+int64(len(ids))-skipped-kept, job.Skipped+skipped, p.Kept+kept
	return nil
}

// save ends a step, and with a final state the job too. It does nothing if another replica has taken over.
func (j *Jobs) save(ctx context.Context, job *jobs.Job, finalState string) error {
	saved, err := j.jobs.Save(ctx, job, false)
	if saved && finalState != "" {
		err = j.jobs.End(ctx, job.ID, finalState, j.store.Now())
	}
	return err
}
