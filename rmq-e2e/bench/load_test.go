package bench

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

const (
	smallBody = 256
	// mostMessages bounds a round, whatever its period.
	mostMessages = 20_000_000
	// drainTimeout bounds the wait for the last message.
	drainTimeout = 5 * time.Minute
	stampDigits  = 19
)

// noise fills bodies, so that large ones do not compress to nothing.
var noise = sync.OnceValue(func() []byte {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	text, random := make([]byte, 4<<20), rand.New(rand.NewPCG(1, 2))
	for i := range text {
		text[i] = letters[random.IntN(len(letters))]
	}
	return text
})

// payload returns size bytes of JSON that say when they were made.
func payload(size int) []byte { return payloadAt(time.Now(), size) }

func payloadAt(at time.Time, size int) []byte {
	body := strconv.AppendInt(append(make([]byte, 0, size), `{"at":`...), at.UnixNano(), 10)
	body = append(body, `,"text":"`...)
	return append(append(body, noise()[:size-len(body)-2]...), `"}`...)
}

func randomKey() string { return strconv.FormatUint(rand.Uint64(), 16) }

func madeAt(body []byte) time.Time {
	_, rest, _ := bytes.Cut(body, []byte(":"))
	nanos, _ := strconv.ParseInt(string(rest[:stampDigits]), 10, 64)
	return time.Unix(0, nanos)
}

// tally follows one round.
type tally struct {
	b      *testing.B
	began  time.Time
	before cpu
	sent   atomic.Int64

	mu      sync.Mutex
	arrived int
	// seen holds the ids that arrived, so that a second copy does not count.
	seen      map[string]struct{}
	latencies []float64
}

func newTally(b *testing.B) *tally { return &tally{b: b, seen: map[string]struct{}{}} }

func (t *tally) start() { t.before, t.began = cpuSeconds(t.b), time.Now() }

// arrive counts a message. The id is empty where there is none.
func (t *tally) arrive(id string, made time.Time) {
	latency := millis(time.Since(made))
	t.mu.Lock()
	defer t.mu.Unlock()
	if id != "" {
		if _, again := t.seen[id]; again {
			return
		}
		t.seen[id] = struct{}{}
	}
	t.arrived++
	t.latencies = append(t.latencies, latency)
}

// call has each of callers repeat step for the period. A step returns how many arrivals it has caused.
func (t *tally) call(callers int, period time.Duration, step func(ctx context.Context, caller, turn int) (int, error)) {
	t.start()
	group, ctx := errgroup.WithContext(t.b.Context())
	for caller := range callers {
		group.Go(func() error {
			for turn := 0; time.Since(t.began) < period && t.sent.Load() < mostMessages; turn++ {
				count, err := step(ctx, caller, turn)
				if err != nil {
					return fmt.Errorf("caller %d: %w", caller, err)
				}
				t.sent.Add(int64(count))
			}
			return nil
		})
	}
	require.NoError(t.b, group.Wait())
}

// callAt starts messages at a rate for the period, whatever became of earlier ones, and waits for their calls.
func (t *tally) callAt(rate float64, period time.Duration, send func() error) error {
	var calls errgroup.Group
	t.call(1, period, func(_ context.Context, _, turn int) (int, error) {
		time.Sleep(time.Until(t.began.Add(time.Duration(float64(turn) / rate * float64(time.Second)))))
		calls.Go(send)
		return 1, nil
	})
	return calls.Wait()
}

// finish waits for every message, and then for settle, which must see the acknowledgements through.
func (t *tally) finish(settle func()) sample {
	sent := int(t.sent.Load())
	await(t.b, "the last message", func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.arrived >= sent
	})
	settle()
	elapsed := time.Since(t.began)
	return sample{
		Messages: sent, Rate: float64(sent) / elapsed.Seconds(), CPU: cpuSeconds(t.b).perMessage(t.before, sent),
		P50: quantile(t.latencies, 0.5), P99: quantile(t.latencies, 0.99),
	}
}

func await(b *testing.B, what string, happened func() bool) {
	for began := time.Now(); !happened(); time.Sleep(2 * time.Millisecond) {
		require.Less(b, time.Since(began), drainTimeout, "waiting for %s", what)
	}
}

// background runs loops until stop, which waits for them.
func background(b *testing.B, loops ...func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(b.Context())
	var group errgroup.Group
	for _, loop := range loops {
		group.Go(func() error { return loop(ctx) })
	}
	return func() {
		cancel()
		require.NoError(b, group.Wait())
	}
}
