package admin

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/dial"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb/adminservice"
)

// stallTime is how long a queue with waiting messages may finish none before the overview says so.
const stallTime = 5 * time.Minute

// maxTroubles bounds the notices about single queues. The table shows the rest.
const maxTroubles = 5

// TroubleKind says why messages are stuck.
type TroubleKind int

// The kinds of trouble.
const (
	TroublePerson     TroubleKind = iota // dead or in-doubt messages wait for a person
	TroublePaused                        // messages wait in a paused queue
	TroubleUnattended                    // messages wait in the broker, with no consumer
	TroubleStalled                       // messages wait, and none finishes
)

// Trouble is one thing that is stuck.
type Trouble struct {
	Kind TroubleKind
	// Queue has no name if the messages are the topics' own.
	Queue QueueStatus
	// State is that of the messages which wait for a person.
	State spec.State
	// Reason is that of the newest message which waits for a person, or of a stalled queue's oldest. It may be empty.
	Reason string
	// Next is what happens to a stalled queue's oldest message.
	Next NextStep
}

// Filter selects the messages that wait for a person.
func (t Trouble) Filter() Filter {
	if t.Queue.Name == "" {
		return Filter{Topic: EveryTopic, State: t.State}
	}
	return Filter{Queue: t.Queue.Name, State: t.State}
}

// FindTroubles returns the first few groups of messages that wait for a person, and queues from which nothing leaves.
// It asks the service for their reasons.
func FindTroubles(ctx context.Context, service adminservice.Client, token string, o Overview) ([]Trouble, error) {
	var troubles []Trouble
	for _, state := range []spec.State{spec.Dead, spec.InDoubt} {
		for _, q := range append([]QueueStatus{{Counts: o.TopicCounts}}, o.Queues...) {
			if q.Counts[state].Value == 0 || len(troubles) == maxTroubles {
				continue
			}
			t := Trouble{Kind: TroublePerson, Queue: q, State: state}
			newest, err := service.SearchMessages(ctx, &adminpb.SearchRequest{Token: token, Filter: t.Filter().Encode(), Limit: 1})
			if err != nil {
				return nil, err
			}
			if len(newest.Items) > 0 {
				t.Reason = newest.Items[0].Reason
			}
			troubles = append(troubles, t)
		}
	}
	asked := 0
	for _, q := range o.Queues {
		switch {
		case len(troubles) == maxTroubles:
			return troubles, nil
		case q.Paused && q.Counts[spec.Ready].Value > 0:
			troubles = append(troubles, Trouble{Kind: TroublePaused, Queue: q})
		case q.Broker != nil && q.Broker.Depth > 0 && q.Broker.Consumers == 0:
			troubles = append(troubles, Trouble{Kind: TroubleUnattended, Queue: q})
		case stalled(q, o.Now) && asked < maxTroubles && !slices.ContainsFunc(o.Warnings, func(w Warning) bool { return w.Queue == q.Name }):
			asked++
			why, err := whyStalled(ctx, service, token, q)
			if err != nil {
				return nil, err
			}
			troubles = append(troubles, why...)
		}
	}
	return troubles, nil
}

// stalled reports whether a queue has finished nothing lately, though a message has waited that long or attempts have failed.
func stalled(q QueueStatus, now time.Time) bool {
	var done, failed int64
	for _, minute := range q.Activity {
		if now.Sub(minute.At) < stallTime+time.Minute {
			done, failed = done+minute.Done, failed+minute.Failed
		}
	}
	return q.OldestWaitingID != "" && done == 0 && (failed > 0 || now.Sub(q.OldestWaitingAt) >= stallTime)
}

// whyStalled asks the oldest waiting message. There is no trouble if it is meant to wait, or has moved on.
func whyStalled(ctx context.Context, service adminservice.Client, token string, q QueueStatus) ([]Trouble, error) {
	detail, err := service.GetMessage(ctx, &rmqpb.MessageRequest{Token: token, MessageId: q.OldestWaitingID})
	if err != nil {
		if errors.Is(dial.Error(err), spec.NotFound) {
			err = nil
		}
		return nil, err
	}
	detail.Content = nil
	m := DecodeMessage(detail)
	if m.Next.Code == NextDelayed || m.State.Finished() {
		return nil, nil
	}
	return []Trouble{{Kind: TroubleStalled, Queue: q, Reason: m.Reason, Next: m.Next}}, nil
}
