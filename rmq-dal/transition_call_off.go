package dal

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// The transitions of a call-off that was made in a producer's transaction. It can reach RMQ before its message does,
// and then leaves a placeholder under that id. It can also come after the message's time, and then stops what it still can.

// CallOffOp returns the op that calls off the message with m's id and destination. With a preMessageID, the op
// stores the call-off as a pre-message of m's producer instead.
func CallOffOp(m *spec.Message, preMessageID string) Op {
	if preMessageID == "" {
		return Op{Verb: CallOff, ID: m.ID, message: &Message{ID: m.ID, Queue: m.Queue, Topic: m.Topic}}
	}
	op := StoreOp(Prepare, &spec.Message{
		ID: preMessageID, Queue: m.Queue, Topic: m.Topic, Producer: m.Producer, ContentType: spec.CallOffType, Body: []byte(m.ID),
	})
	op.message.Flags = CallsOff
	return op
}

// toCallOff returns the id and destination of the message that m calls off.
func (m *Message) toCallOff() *Message {
	return &Message{ID: string(m.Body), Queue: m.Queue, Topic: m.Topic}
}

// isPlaceholder reports whether a call-off stored m. Every other message has a body.
func (m *Message) isPlaceholder() bool { return m.Size == 0 && m.Is(Withdrawn) }

func (m *Message) sameDestination(other *Message) bool {
	return m.Queue == other.Queue && (m.Queue != "" || m.Topic == other.Topic)
}

// isCalledOff reports whether m stands for a message that is being sent, and that its producer has called off.
func (m *Message) isCalledOff(sent *Message) bool {
	if m.isPlaceholder() {
		return m.sameDestination(sent) && sent.delayed()
	}
	return m.Is(Withdrawn) && bytes.Equal(m.Digest, sent.Digest)
}

// findToCallOff returns the stored message that a call-off names, or nil if there is none.
func (p *plan) findToCallOff(named *Message, allow func(*Message) error) (*Message, error) {
	m, err := p.get(named.ID, guessNothing)
	if err != nil || m == nil {
		return nil, err
	}
	if allow != nil {
		if err := allow(m); err != nil {
			return nil, err
		}
	}
	switch {
	case !m.sameDestination(named):
		return nil, spec.Conflict.Errorf("message %q has another destination than its call-off", m.ID)
	case !m.delayed() && !m.isPlaceholder():
		return nil, spec.Conflict.Errorf("message %q is not delayed, so it cannot be called off", m.ID)
	}
	return m, nil
}

// callOff returns the message that it has acted on.
func (p *plan) callOff(named *Message, account string, allow func(*Message) error) (*Message, error) {
	m, err := p.findToCallOff(named, allow)
	switch {
	case err != nil:
		return nil, err
	case m == nil:
		m = new(*named)
		if err := p.admit(m, CallOff); err != nil {
			return nil, err
		}
		p.create(m)
		m.Sender = account
		p.withdrawUnconfirmed(m, account, "called off by its producer before it came")
	case m.Is(Withdrawn):
	case m.State.Undecided() || m.State == spec.Cancelled:
		p.withdrawUnconfirmed(m, account, "called off by its producer")
	default:
		family, err := p.withDeliveries(m)
		if err != nil {
			return nil, err
		}
		return m, p.withdraw(family, account)
	}
	return m, nil
}

func (p *plan) withdrawUnconfirmed(m *Message, account, reason string) {
	m.Flags |= Withdrawn
	p.record(m, EventCalledOff, account, "")
	p.reject(m, account, reason)
}

// withdraw discards a confirmed message and its deliveries. The timeline of one that is done says that this came too late.
func (p *plan) withdraw(family []*Message, account string) (err error) {
	anyLeft := slices.ContainsFunc(family, func(m *Message) bool { return m.State != spec.Done && m.State != spec.Routed })
	for _, m := range family {
		if m.State == spec.Done || !anyLeft {
			p.record(m, EventLateCallOff, account, "")
			continue
		}
		m.Flags |= Withdrawn
		p.discardsACopy = p.discardsACopy || m.Delivery > 0
		p.record(m, EventCalledOff, account, "")
		p.abandon(m, spec.Discarded, "called off by its producer")
		err = cmp.Or(p.leaveChain(m), err)
	}
	return err
}

// runCallOff follows the confirm of a call-off's pre-message. One that is refused now is dead, for an operator to see.
func (p *plan) runCallOff(m *Message) error {
	named, err := p.callOff(m.toCallOff(), m.Sender, nil)
	switch {
	case errors.Is(err, errUnread), mustWait(err):
		return err
	case err != nil:
		p.kill(m, err.Error())
	default:
		p.enter(m, spec.Done, fmt.Sprintf("it was the call-off of message %q, which is %s", named.ID, named.State))
		m.await(StepExpire, "", p.now+p.catalog.abandonedRetention(m).Milliseconds())
	}
	return nil
}
