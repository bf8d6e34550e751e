package amqpbroker

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"

	amqp "github.com/rabbitmq/amqp091-go"
)

// markReturned finds the message that came back. A return has no tag, and ids may be empty or
// shared, so it goes by content. Where that leaves several, all are marked: the price of doubt is
// a duplicate, never a false confirm.
func markReturned(flight []*entry, returned *amqp.Return) {
	sameMessage := func(e *entry) bool {
		return e.MessageID == returned.MessageId && e.RoutingKey == returned.RoutingKey && bytes.Equal(e.Body, returned.Body)
	}
	sameCopy := func(e *entry) bool {
		return sameMessage(e) && e.ContentType == returned.ContentType && maps.EqualFunc(e.Headers, returned.Headers, sameValue)
	}
	// A broker's plugins may have changed the message.
	for _, matches := range []func(*entry) bool{sameCopy, sameMessage, everyEntry} {
		found := false
		for _, e := range flight {
			if matches(e) {
				e.returned, found = cmp.Or(returned.ReplyText, "NO_ROUTE"), true
			}
		}
		if found {
			return
		}
	}
}

// sameValue allows for an integer that comes back with another width.
func sameValue(sent, returned any) bool {
	if text, ok := sent.(string); ok {
		return text == returned
	}
	return fmt.Sprint(sent) == fmt.Sprint(returned)
}
