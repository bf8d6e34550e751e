package rmq

import (
	"cmp"
	"errors"
	"maps"
	"time"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// A copy that is answered quickly costs one call, its answer. For any other, the consumer takes a lease from the
// service. Neither the broker's flags nor its unacknowledged copies say whether a message waits, runs or is lost.

const (
	// A lease is taken after leaseAfter, and renewed three times in its length. A short ack_timeout shortens both.
	leaseAfter         = time.Second
	minLease, maxLease = 2 * time.Second, 6 * time.Second
	// letGoAfter is how long a copy stays unacknowledged in RabbitMQ, well below its least consumer_timeout of a minute.
	letGoAfter = 10 * time.Second
	callRetry  = 250 * time.Millisecond
	// unknownCount is the discard count of a copy that carries none.
	unknownCount = -1
)

var errStaleCopy = errors.New("the message is finished, or another copy stands for it")

// jobLease is what the service knows of a job. The job's lock guards it.
type jobLease struct {
	// id and number name the copy to the service. id is empty while only RabbitMQ holds the message.
	id     string
	number int64
	// holder is unique to the job, or to the pull that brought it.
	holder string
	status spec.LeaseStatus
	timer  *time.Timer
	// discardCount is one at which the message was not discarded.
	discardCount int64
	crashes      int32
	// announce is set if the copy may have crashed a process before, so that the service must hear of its start first.
	announce bool
	// held says that the service has granted the lease, stale that it wants no handler to start, and refused that it
	// will not deal with this copy at all.
	held, stale, refused bool
}

func (co *consumer) leaseLength() time.Duration {
	return min(max(time.Duration(co.ackTimeout.Load()), minLease), maxLease)
}

func (co *consumer) newHolder() string { return co.cfg.Name + "#" + NewID() }

// holder names the job to the service. Most jobs never need a name, so it is made at the first use.
func (j *job) holder() string {
	if j.lease.holder == "" {
		j.lease.holder = j.newHolder()
	}
	return j.lease.holder
}

// startRenewing sets the time of the first word about the job.
func (j *job) startRenewing() {
	wait := min(leaseAfter, time.Duration(j.ackTimeout.Load())/4)
	switch l := &j.lease; {
	case l.held:
		wait = j.leaseLength() / 3
	case l.id == "" && l.announce:
		wait = 0 // each further return to RabbitMQ counts towards its delivery limit
	case l.id == "":
		wait = letGoAfter // nobody resends it meanwhile
	}
	j.lease.status, j.lease.timer = spec.LeaseWaiting, time.AfterFunc(wait, j.renew)
}

func (j *job) stopRenewing() {
	if j.lease.timer != nil {
		j.lease.timer.Stop()
	}
}

func (j *job) renew() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.ended {
		return
	}
	wait := j.leaseLength() / 3
	if errors.Is(j.extend(), ErrUnavailable) {
		wait = callRetry
	}
	j.endRescue()
	if j.lease.stale && len(j.buffer.take(func(other *job) bool { return other == j })) > 0 {
		go j.drop()
		return
	}
	if (j.lease.held || j.lease.stale) && time.Since(j.arrived) >= letGoAfter {
		go j.broker.letGo(false) // a silent broker must not hold up the next renewal
	}
	j.lease.timer.Reset(wait)
}

// clearToStart returns nil if the handler may start now, and errStaleCopy if it never may.
func (j *job) clearToStart(status spec.LeaseStatus) error {
	for cleared := false; !cleared; {
		// The lock is free between tries, so that the lease is renewed.
		if err := insist(j.intake, func() (err error) { cleared, err = j.tryToClear(status); return err }); err != nil {
			return err
		}
	}
	return j.intake.Err()
}

// tryToClear asks the service if it must. After an answer it has to run again, because that may have been slow to come.
func (j *job) tryToClear(status spec.LeaseStatus) (cleared bool, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	l := &j.lease
	count := l.discardCount
	if l.id != "" || j.delivery.Number > 0 { // any other message was never stored
		if count, err = j.currentDiscardCount(); err != nil {
			return false, err
		}
	}
	unsure := count != l.discardCount
	switch {
	case l.stale:
		return false, errStaleCopy
	case !unsure && !l.announce:
		l.status = status
		return true, nil
	case unsure && l.id == "":
		err = j.checkNotDiscarded()
	default:
		l.status = status
		if err = j.extend(); shardIsDown(err) && l.id != "" { // it would hold a handler's place for as long, and RMQ resends it
			return false, errStaleCopy
		}
		l.announce = l.announce && errors.Is(err, ErrUnavailable)
		// The service forgets a message when it purges it, and when it is restored from a backup. Such a copy may be the last.
		l.stale = l.stale || (errors.Is(err, ErrNotFound) && count > max(l.discardCount, 0))
	}
	if errors.Is(err, ErrUnavailable) || j.calls.Err() != nil {
		return false, cmp.Or(err, j.calls.Err())
	}
	l.discardCount = count
	return false, nil
}

func (j *job) currentDiscardCount() (int64, error) {
	count, err := j.client.discardCount(j.intake)
	if errors.Is(err, ErrUnauthenticated) || errors.Is(err, ErrForbidden) {
		j.abort(err)
	} else if err != nil {
		err = errors.Join(err, ErrUnavailable)
	}
	return count, err
}

// checkNotDiscarded asks about a message that is done once the broker has it. It can be discarded if that confirm was lost.
func (j *job) checkNotDiscarded() error {
	states, err := j.client.States(j.calls, j.delivery.ID)
	j.lease.stale = states[j.delivery.ID] == Discarded
	return err
}

// setStatus changes the status of the lease, and returns once the service has heard or the consumer stops.
func (j *job) setStatus(status spec.LeaseStatus) {
	_ = insist(j.calls, func() error {
		j.mu.Lock()
		defer j.mu.Unlock()
		if j.lease.status = status; j.ended {
			return nil
		}
		return j.extend()
	})
}

func (j *job) crashes() int32 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.lease.crashes
}

// extend makes one attempt to take or renew the lease.
func (j *job) extend() error {
	l := &j.lease
	if l.id == "" {
		if err := j.handOver(); err != nil || l.status == spec.LeaseWaiting {
			return err
		}
	}
	request := &rmqpb.ExtendRequest{MessageId: l.id, Consumer: j.holder(), Lease: j.leaseLength().Milliseconds(), Status: string(l.status)}
	return j.takeLease(item{BatchItem: rmqpb.BatchItem{ExtendMessage: request}, size: itemOverhead + len(l.id) + len(l.holder)})
}

// handOver makes one attempt to have the service store a copy that only RabbitMQ holds. From then on the message has
// attempts, a timeline and a place among the dead, and RabbitMQ's delivery limit cannot drop it.
func (j *job) handOver() error {
	l, d := &j.lease, j.delivery
	if l.refused {
		return ErrInvalid
	}
	m := Message{
		ID: cmp.Or(j.broker.id, j.holder()[len(j.cfg.Name)+1:]), Queue: d.Queue, Topic: d.Topic, RoutingKey: d.RoutingKey, Key: d.Key,
		ContentType: d.ContentType, Headers: maps.Clone(d.Headers), Properties: d.Storable(), Body: d.Body,
	}
	delete(m.Headers, "x-death")
	if m.Properties != d.Properties {
		j.log.Warn("rmq: another publisher's message has a property that is not text, which its later attempts will lack", "id", d.ID)
	}
	request := &rmqpb.HandOverRequest{
		Message: wire.EncodeMessage(&m), BrokerQueue: j.broker.queue, AmqpMessageId: d.ID, OriginId: d.OriginID, Seal: j.broker.seal,
		Consumer: j.holder(), Lease: j.leaseLength().Milliseconds(), Delivery: d.Number, Run: wire.Int32(d.Run),
	}
	err := ErrTooLarge.Errorf("the body is over the limit")
	if len(m.Body) <= spec.MaxBody {
		err = j.takeLease(item{BatchItem: rmqpb.BatchItem{HandOverMessage: request}, size: 4*itemOverhead + m.Size() + headerOverhead*len(m.Headers)})
	}
	switch {
	case err == nil:
		j.broker.letGo(false)
		j.broker.sync() // if the handler crashes the process, the broker must not bring the copy back as well
	case errors.Is(err, ErrInvalid), errors.Is(err, ErrTooLarge):
		l.refused = true
		j.log.Error("rmq: the service cannot store another publisher's message, so RabbitMQ alone retries it", "id", d.ID, "error", err)
	}
	return err
}

func (j *job) takeLease(it item) error {
	l, out := &j.lease, j.attempt(it)
	switch {
	case out.err == nil:
		l.id, l.number, l.crashes, l.held, l.stale = out.receipt.MessageId, out.receipt.Delivery, out.receipt.Crashes, true, false
	case errors.Is(out.err, ErrConflict):
		l.held, l.stale = false, true
	}
	return out.err
}

func releaseItem(id string, number int64, reason string) item {
	request := &rmqpb.FailRequest{MessageId: id, Delivery: number, Reason: reason, Release: true}
	return item{BatchItem: rmqpb.BatchItem{FailMessage: request}, size: itemOverhead + len(id) + len(reason)}
}
