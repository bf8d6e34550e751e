package spec

import "cmp"

// CallOffType is the content type of a call-off: of its row in an outbox, and of its pre-message in RMQ.
const CallOffType = "rmq/call-off"

// ValidateCallOff checks the fields that name the message to call off, which are its id and its destination.
func (m *Message) ValidateCallOff() error {
	return cmp.Or(ValidateID(m.ID), m.validateDestination(), m.validateProducer())
}
