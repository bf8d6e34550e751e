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

// maxAlerts bounds the notices about single queues. The table shows the rest.
const maxAlerts = 5

// AlertKind says why messages are stuck.
type AlertKind int

// The kinds of alert.
const (
	AlertNeedsPerson AlertKind = iota // dead or in-doubt messages wait for a person
	AlertPaused                       // messages wait in a paused queue
	AlertUnattended                   // messages wait in the broker, with no consumer
	AlertStalled                      // messages wait, and none finishes
)

// Alert is one thing that is stuck.
type Alert struct {
	Kind AlertKind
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
func (a Alert) Filter() Filter {
	if a.Queue.Name == "" {
		return Filter{Topic: EveryTopic, State: a.State}
	}
	return Filter{Queue: a.Queue.Name, State: a.State}
}

// FindAlerts returns the first few groups of messages that wait for a person, and queues from which nothing leaves.
// It asks the service for their reasons.
func FindAlerts(ctx context.Context, service adminservice.Client, token string, o Overview) ([]Alert, error) {
	var alerts []Alert
	whole := !o.Warns(WarnShardDown, WarnFirstShardDown) // or else no search can be made, and a queue may only seem stalled
	for _, state := range []spec.State{spec.Dead, spec.InDoubt} {
		for _, q := range append([]QueueStatus{{Counts: o.TopicCounts}}, o.Queues...) {
			if q.Counts[state].Value == 0 || len(alerts) == maxAlerts {
				continue
			}
			a := Alert{Kind: AlertNeedsPerson, Queue: q, State: state}
			if whole {
				newest, err := service.SearchMessages(ctx, &adminpb.SearchRequest{Token: token, Filter: a.Filter().Encode(), Limit: 1})
				if err != nil {
					return nil, err
				}
				if len(newest.Items) > 0 {
					a.Reason = newest.Items[0].Reason
				}
			}
			alerts = append(alerts, a)
		}
	}
	asked := 0
	for _, q := range o.Queues {
		switch {
		case len(alerts) == maxAlerts:
			return alerts, nil
		case q.Paused && q.Counts[spec.Ready].Value > 0:
			alerts = append(alerts, Alert{Kind: AlertPaused, Queue: q})
		case q.Broker != nil && q.Broker.Depth > 0 && q.Broker.Consumers == 0:
			alerts = append(alerts, Alert{Kind: AlertUnattended, Queue: q})
		case whole && stalled(q, o.Now) && asked < maxAlerts && !slices.ContainsFunc(o.Warnings, func(w Warning) bool { return w.Queue == q.Name }):
			asked++
			why, err := whyStalled(ctx, service, token, q)
			if err != nil {
				return nil, err
			}
			alerts = append(alerts, why...)
		}
	}
	return alerts, nil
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

// whyStalled asks the oldest waiting message. There is no alert if it is meant to wait, or has moved on.
func whyStalled(ctx context.Context, service adminservice.Client, token string, q QueueStatus) ([]Alert, error) {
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
	return []Alert{{Kind: AlertStalled, Queue: q, Reason: m.Reason, Next: m.Next}}, nil
}
