package rmq

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// stalledAfter is how long a turn may last before the relay counts as failing.
const stalledAfter = 15 * time.Second

var (
	errNoRelay     = errors.New("rmq: no relay of this outbox is running here")
	errNotReported = errors.New("it has not reached the service yet")
)

// Ready returns nil while this Outbox has a relay that can forward, or that stands by and could. Otherwise it says why not.
// It suits a readiness probe, and asks nobody: it tells how the relay's latest turn and report went. Parked rows are no error.
func (o *OutboxCore) Ready(context.Context) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.relays) == 0 {
		return errNoRelay
	}
	for _, h := range o.relays {
		if err := h.fault(); err != nil {
			return fmt.Errorf("rmq: the relay cannot forward: %w", err)
		}
	}
	return nil
}

func (o *OutboxCore) addRelay() *relayHealth {
	h := &relayHealth{reportErr: errNotReported, destinations: map[string]bool{}}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.relays = append(o.relays, h)
	return h
}

func (o *OutboxCore) removeRelay(h *relayHealth) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.relays = slices.DeleteFunc(o.relays, func(other *relayHealth) bool { return other == h })
}

// relayHealth is what a relay tells its reporter and Ready.
type relayHealth struct {
	mu sync.Mutex
	// turnBegan is zero between turns.
	turnBegan          time.Time
	standingBy         bool
	turnErr, reportErr error
	destinations       map[string]bool
}

func (h *relayHealth) beginTurn() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.turnBegan = time.Now()
}

// endTurn reports whether the turn's error differs from that of the previous one.
func (h *relayHealth) endTurn(standingBy bool, err error) (isNew bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	isNew = err != nil && (h.turnErr == nil || h.turnErr.Error() != err.Error())
	h.turnBegan, h.standingBy, h.turnErr = time.Time{}, standingBy, err
	return isNew
}

// noteReport reports whether a failure is the first since a success, or since the start.
func (h *relayHealth) noteReport(err error) (isNew bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	isNew = err != nil && (h.reportErr == nil || errors.Is(h.reportErr, errNotReported))
	h.reportErr = err
	return isNew
}

func (h *relayHealth) noteDestinations(names []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, name := range names {
		if len(h.destinations) < spec.MaxRelayDestinations {
			h.destinations[name] = true
		}
	}
}

func (h *relayHealth) listDestinations() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Sorted(maps.Keys(h.destinations))
}

// status returns the error too, if the relay is failing.
func (h *relayHealth) status() (spec.RelayStatus, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case !h.turnBegan.IsZero() && time.Since(h.turnBegan) > stalledAfter:
		return spec.RelayFailing, fmt.Errorf("its database or the service has not answered for %s", stalledAfter)
	case h.turnErr != nil:
		return spec.RelayFailing, h.turnErr
	case h.standingBy:
		return spec.RelayStandingBy, nil
	}
	return spec.RelayWorking, nil
}

// fault also counts a failed report, which is how a relay with no rows learns that the service is away.
func (h *relayHealth) fault() error {
	if _, err := h.status(); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if errors.Is(h.reportErr, ErrConflict) { // the service is there, and only keeps no more reports
		return nil
	}
	return h.reportErr
}
