package chaos_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// history is all that the checker knows. None of it comes from RMQ.
type history struct {
	// transfers are the rows that the producers' transactions committed, by name.
	transfers map[string]transfer
	// told is what Transact said of each transfer. It has no entry if the producer was killed first.
	told map[string]string
	// effects are the rows that the consumers' transactions committed, oldest first.
	effects []effect
	// discards says when an operator's discard returned, and hung names the transfers whose handler was told to hang.
	discards map[delivery]time.Time
	hung     map[string]bool
}

type delivery struct{ queue, name string }

type transfer struct {
	route string
	// On the ordered route, number rises with each transfer of a key.
	key    string
	number int
	at     time.Time
}

type effect struct {
	queue, name string
	// began is when its handler started.
	began, at time.Time
}

// check returns every broken promise.
func (h history) check() (broken []string) {
	note := func(format string, args ...any) { broken = append(broken, fmt.Sprintf(format, args...)) }

	applied, latest := map[delivery]int{}, map[string]int{}
	for _, e := range h.effects {
		sent, ok := h.transfers[e.name]
		applied[delivery{e.queue, e.name}]++
		discardedAt, discarded := h.discards[delivery{e.queue, e.name}]
		switch {
		case !ok:
			note("phantom: %s never committed, and had an effect in %s", e.name, e.queue)
		case !slices.Contains(queuesOf(sent.route), e.queue):
			note("stray: %s went to %s, and had an effect in %s", e.name, sent.route, e.queue)
		case applied[delivery{e.queue, e.name}] > 1:
			note("repeat: %s had another effect in %s", e.name, e.queue)
		case discarded && e.began.Sub(discardedAt) >= time.Second:
			note("discarded: %s started in %s after its discard", e.name, e.queue)
		case discarded: // it was running, and no longer held its key
		case sent.route == ordered && sent.number < latest[sent.key]:
			note("reordering: %s came after a later transfer of key %s", e.name, sent.key)
		case sent.route == ordered:
			latest[sent.key] = sent.number
		}
	}
	for _, name := range slices.Sorted(maps.Keys(h.transfers)) {
		for _, queue := range queuesOf(h.transfers[name].route) {
			if _, discarded := h.discards[delivery{queue, name}]; !discarded && applied[delivery{queue, name}] == 0 {
				note("loss: %s committed, and had no effect in %s", name, queue)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(h.told)) {
		if _, ok := h.transfers[name]; h.told[name] != unknown && ok != (h.told[name] == committed) {
			note("lie: the producer of %s was told %s", name, h.told[name])
		}
	}
	return broken
}

// recovery returns how long after a moment the last transfer that was made before it had its effect, and that effect.
func (h history) recovery(moment time.Time) (took time.Duration, last effect) {
	for _, e := range h.effects {
		if h.transfers[e.name].at.Before(moment) && !h.hung[e.name] && e.at.Sub(moment) > took {
			took, last = e.at.Sub(moment), e
		}
	}
	return took, last
}

func soundHistory() history {
	return history{
		transfers: map[string]transfer{
			"a": {route: plain, key: "k", number: 3}, "b": {route: fanOut},
			"c": {route: ordered, key: "k", number: 1}, "d": {route: ordered, key: "k", number: 2}, "e": {route: ordered, key: "l", number: 1},
			"f": {route: plain},
		},
		discards: map[delivery]time.Time{{plain, "f"}: {}},
		told:     map[string]string{"a": committed, "b": unknown, "x": rolledBack, "y": unknown},
		effects: []effect{
			{queue: plain, name: "a"}, {queue: ordered, name: "c"}, {queue: ordered, name: "d"}, {queue: ordered, name: "e"},
			{queue: fanLeft, name: "b"}, {queue: fanRight, name: "b"},
		},
	}
}

func TestCheckerFindsEachBrokenPromise(t *testing.T) {
	assert.Empty(t, soundHistory().check())
	add := func(queue, name string) func(*history) {
		return func(h *history) { h.effects = append(h.effects, effect{queue: queue, name: name}) }
	}
	for want, spoil := range map[string]func(*history){
		"loss: a committed, and had no effect in plain":          func(h *history) { h.effects = h.effects[1:] },
		"loss: b committed, and had no effect in fan-right":      func(h *history) { h.effects = h.effects[:5] },
		"phantom: x never committed, and had an effect in plain": add(plain, "x"),
		"phantom: y never committed, and had an effect in plain": add(plain, "y"),
		"repeat: a had another effect in plain":                  add(plain, "a"),
		"stray: a went to plain, and had an effect in pulled":    add(pulled, "a"),
		"reordering: c came after a later transfer of key k":     func(h *history) { slices.Reverse(h.effects) },
		"discarded: f started in plain after its discard": func(h *history) {
			h.effects = append(h.effects, effect{queue: plain, name: "f", began: time.Time{}.Add(time.Second)})
		},
		"lie: the producer of x was told committed":   func(h *history) { h.told["x"] = committed },
		"lie: the producer of a was told rolled-back": func(h *history) { h.told["a"] = rolledBack },
	} {
		h := soundHistory()
		spoil(&h)
		assert.Equal(t, []string{want}, h.check())
	}
}
