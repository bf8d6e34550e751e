package chaos_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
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
	for _, d := range h.outstanding() {
		note("loss: %s committed, and had no effect in %s", d.name, d.queue)
	}
	for _, name := range slices.Sorted(maps.Keys(h.told)) {
		if _, ok := h.transfers[name]; h.told[name] != unknown && ok != (h.told[name] == committed) {
			note("lie: the producer of %s was told %s", name, h.told[name])
		}
	}
	return broken
}

// outstanding returns the effects that are due and have not come.
func (h history) outstanding() (due []delivery) {
	applied := map[delivery]bool{}
	for _, e := range h.effects {
		applied[delivery{e.queue, e.name}] = true
	}
	for _, name := range slices.Sorted(maps.Keys(h.transfers)) {
		for _, queue := range queuesOf(h.transfers[name].route) {
			if _, discarded := h.discards[delivery{queue, name}]; !discarded && !applied[delivery{queue, name}] {
				due = append(due, delivery{queue, name})
			}
		}
	}
	return due
}

// stream is what one producer sends to one queue.
type stream struct{ producer, queue string }

// streams returns when each stream's transfers had their effects, for those that were made after a moment.
func (h history) streams(moment time.Time) map[stream][]time.Time {
	times := map[stream][]time.Time{}
	for _, e := range h.effects {
		if sender, _, _ := strings.Cut(e.name, "."); h.transfers[e.name].at.After(moment) {
			times[stream{sender, e.queue}] = append(times[stream{sender, e.queue}], e.at)
		}
	}
	return times
}

// longestPause returns the longest time between two moments for which a stream had no effect of a transfer made after the first.
func (h history) longestPause(from, to time.Time) (longest time.Duration) {
	later := h.streams(from)
	for s := range h.streams(time.Time{}) {
		last := from
		for _, at := range append(slices.DeleteFunc(later[s], to.Before), to) {
			longest, last = max(longest, at.Sub(last)), at
		}
	}
	return longest
}

// longestDelay returns the longest time from a transfer to its effect, for those that were made between two moments.
func (h history) longestDelay(from, to time.Time) (longest time.Duration) {
	for _, e := range h.effects {
		if made := h.transfers[e.name].at; made.After(from) && made.Before(to) {
			longest = max(longest, e.at.Sub(made))
		}
	}
	return longest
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

func TestCheckerTimesARecovery(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	h := history{transfers: map[string]transfer{}}
	for _, row := range []struct {
		name         string
		made, effect int64
	}{{"a.1", 1, 2}, {"b.1", 2, 3}, {"b.2", 11, 12}, {"a.2", 9, 17}, {"b.3", 18, 19}, {"a.3", 20, 22}, {"b.4", 24, 25}, {"a.4", 25, 90}} {
		h.transfers[row.name] = transfer{route: plain, at: at(row.made)}
		h.effects = append(h.effects, effect{queue: plain, name: row.name, at: at(row.effect)})
	}
	took, last := h.recovery(at(10))
	assert.Equal(t, 7*time.Second, took)
	assert.Equal(t, "a.2", last.name)
	assert.Equal(t, 2*time.Second, h.longestDelay(at(10), at(24)))
	assert.Equal(t, 12*time.Second, h.longestPause(at(10), at(26)), "an earlier transfer's effect ends no pause")
	assert.Equal(t, 18*time.Second, h.longestPause(at(10), at(40)), "a pause may last to the end")
	assert.Equal(t, 50*time.Second, h.longestPause(at(30), at(80)), "a stream may have no effect at all")
}
