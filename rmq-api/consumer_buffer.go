package rmq

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// Beyond a message for each handler, a consumer fetches what it can start within aheadTime, up to aheadBytes.
	// It may come to hold twice that before it hands any back.
	aheadTime  = time.Second
	aheadBytes = 16 << 20
	// batchBytes bounds the bodies of a batch with several messages.
	batchBytes = 4 << 20
	// shedEvery is how often a busy consumer looks for messages to hand back, and shedAfter how long those have waited.
	shedEvery = 250 * time.Millisecond
	shedAfter = 5 * time.Second
	// The averages follow about this many of the latest messages. One handler counts as maxTimeSample at most.
	averagedOver  = 32
	maxTimeSample = time.Minute
)

// buffer holds a consumer's jobs until a handler is free, and decides how many it should hold.
type buffer struct {
	concurrency, batchSize, prefetch int
	// changed tells the source that there may be room for more.
	changed chan struct{}
	// busy is signalled when no handler is free. Only then do jobs wait, and only then does time alone change the limit.
	busy chan struct{}

	mu           sync.Mutex
	waiting      []*job
	waitingBytes int
	// running counts the handlers' places that are taken, and held all jobs that have not ended.
	running, held int
	closed        bool

	// handlerTime is that of one message.
	handlerTime, size average
	// lastStart is when the latest handler started, and lastBatch how many jobs it took.
	lastStart time.Time
	lastBatch int
}

// average is the mean of the latest samples.
type average struct{ value, samples int64 }

func (a *average) add(sample int64) {
	a.samples = min(a.samples+1, averagedOver)
	a.value += (sample - a.value) / a.samples
}

func newBuffer(cfg ConsumerConfig) *buffer {
	return &buffer{
		concurrency: cfg.Concurrency, batchSize: cfg.BatchSize, lastBatch: 1, prefetch: cfg.Prefetch,
		changed: make(chan struct{}, 1), busy: make(chan struct{}, 1),
	}
}

// add takes a new job. It reports false if the job must be given back, for a shutdown or for its size.
func (b *buffer) add(j *job) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held++
	if j.mayRefuse && b.waitingBytes > 0 && b.waitingBytes+j.size > 2*aheadBytes {
		b.size.value = max(b.size.value, int64(j.size)) // bodies have grown faster than the average follows
		return false
	}
	b.size.add(int64(j.size))
	return b.enqueue(j)
}

// resume takes a job again that it was told to forget. It reports false at a shutdown.
func (b *buffer) resume(j *job) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held++
	j.first = true
	return b.enqueue(j)
}

func (b *buffer) enqueue(j *job) bool {
	if b.closed {
		return false
	}
	at := len(b.waiting)
	if j.first {
		at = 0
	}
	b.waiting, b.waitingBytes = slices.Insert(b.waiting, at, j), b.waitingBytes+j.size
	b.startMore()
	return true
}

func (b *buffer) startMore() {
	for len(b.waiting) > 0 && b.running < b.concurrency {
		count, bytes := 1, b.waiting[0].size
		for ; count < min(len(b.waiting), b.batchSize) && !b.waiting[0].alone; count++ {
			next := b.waiting[count]
			if next.alone || bytes+next.size > batchBytes {
				break
			}
			bytes += next.size
		}
		jobs := slices.Clone(b.waiting[:count])
		clear(b.waiting[:count])
		b.waiting, b.waitingBytes = b.waiting[count:], b.waitingBytes-bytes
		b.running, b.lastStart, b.lastBatch = b.running+1, time.Now(), count
		go jobs[0].start(jobs)
	}
	b.signalIfBusy()
}

func (b *buffer) signalIfBusy() {
	if b.running == b.concurrency {
		signal(b.busy)
	}
}

// awaitBusy returns once all handlers have been taken since the last call. It reports false if ctx ends first.
func (b *buffer) awaitBusy(ctx context.Context) bool {
	select {
	case <-b.busy:
		return true
	case <-ctx.Done():
		return false
	}
}

// freePlace starts the next jobs. It takes the time of the handler which had the place, and its count of jobs, or 0 if none ran.
func (b *buffer) freePlace(took time.Duration, count int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if count > 0 {
		b.handlerTime.add(int64(min(took, maxTimeSample)) / int64(count))
	}
	b.running--
	b.startMore()
}

// forget follows the end of a job.
func (b *buffer) forget() {
	b.mu.Lock()
	b.held--
	b.mu.Unlock()
	signal(b.changed)
}

// demand returns how many jobs the consumer should hold, and how many it does.
func (b *buffer) demand() (limit, held int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	limit = min(b.prefetch, b.concurrency*b.lastBatch+b.ahead())
	if b.waitingBytes > aheadBytes {
		limit = min(limit, b.held)
	}
	return limit, b.held
}

// halfEmpty reports whether the consumer holds less than half of the jobs that it should.
func (b *buffer) halfEmpty() bool {
	limit, held := b.demand()
	return 2*held < limit
}

// ahead returns how many jobs should wait for a handler.
func (b *buffer) ahead() int {
	if b.handlerTime.samples == 0 {
		return 0
	}
	handlerTime := max(b.handlerTime.value, int64(time.Microsecond))
	if b.running == b.concurrency { // handlers that have become slow give no sample until they end
		handlerTime = max(handlerTime, int64(time.Since(b.lastStart))/int64(b.lastBatch))
	}
	return int(min(int64(b.concurrency)*int64(aheadTime)/handlerTime, aheadBytes/max(b.size.value, 1)))
}

// capacityInFront returns how many jobs may be fetched to go before all that wait.
func (b *buffer) capacityInFront() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.waiting) > 0 && b.waiting[0].first {
		return 0
	}
	return max(1, min(b.concurrency, b.prefetch, b.concurrency-b.running+b.ahead()))
}

// shed takes out the jobs that are far from their turn, which another consumer could start sooner.
func (b *buffer) shed() []*job {
	b.mu.Lock()
	defer b.mu.Unlock()
	signal(b.changed) // the limit falls while handlers run on
	b.signalIfBusy()
	keep, place := 2*b.ahead(), 0
	return b.takeLocked(func(j *job) bool {
		place++
		return place > keep && !j.first && time.Since(j.arrived) > shedAfter
	})
}

// close takes out all jobs that wait, and refuses further ones.
func (b *buffer) close() []*job {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	return b.takeLocked(func(*job) bool { return true })
}

// take takes out the chosen ones of the jobs that wait.
func (b *buffer) take(chosen func(*job) bool) []*job {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.takeLocked(chosen)
}

func (b *buffer) takeLocked(chosen func(*job) bool) (taken []*job) {
	kept := b.waiting[:0]
	for _, j := range b.waiting {
		if chosen(j) {
			taken, b.waitingBytes = append(taken, j), b.waitingBytes-j.size
		} else {
			kept = append(kept, j)
		}
	}
	clear(b.waiting[len(kept):])
	b.waiting = kept
	return taken
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
