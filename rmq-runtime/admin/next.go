package admin

import (
	"strings"
	"time"
)

// NextStep says what happens to a message next, and when.
type NextStep struct {
	Code     string    `json:"code"`
	At       time.Time `json:"at,omitzero"`
	Text     string    `json:"text"`
	Consumer string    `json:"consumer,omitempty" doc:"The consumer that holds the message."`
}

// The codes of a message's next step. [NextSentences] says what each means.
const (
	NextCheck       = "check"
	NextDoubt       = "doubt"
	NextDecide      = "decide"
	NextDeliver     = "deliver"
	NextDelayed     = "delayed"
	NextRetry       = "retry"
	NextPaused      = "paused"
	NextWaitsBehind = "waits_behind"
	NextPull        = "pull"
	NextHandedOver  = "handed_over"
	NextBrokerDown  = "broker_down"
	NextHeld        = "held"
	NextRunning     = "running"
	NextDepth       = "depth_unreadable"
	NextResend      = "resend"
	NextDie         = "die"
	NextResolve     = "mend"
	NextDeliveries  = "deliveries"
	NextPurge       = "purge"
)

// NextSentences holds the English sentence of each code, for the service's replies and the console's pages.
// When and Since both stand for the step's time. When brings its own preposition, as in "at 10:42" or "in 5 minutes".
var NextSentences = map[string]string{
	NextCheck:       "Unless its producer confirms or cancels it, RMQ asks the producer {{.When}}.",
	NextDoubt:       "Unless its producer confirms or cancels it, it becomes in doubt {{.When}}.",
	NextDecide:      "It stays in doubt until its producer or an operator confirms or cancels it.",
	NextDeliver:     "It is due, and goes out in its turn.",
	NextDelayed:     "It is delayed, and goes out {{.When}}.",
	NextRetry:       "Its next attempt is {{.When}}.",
	NextPaused:      "It goes out once its queue is resumed.",
	NextWaitsBehind: "It goes out once the earlier messages with its key are done or discarded.",
	NextPull:        "It goes out when a consumer pulls it.",
	NextHandedOver:  "It goes out when {{.Consumer}}, which handed it over, consumes its queue. A resend offers it to every consumer.",
	NextBrokerDown:  "It goes out once the broker is back, which costs it no attempt.",
	NextHeld:        "It has been waiting for a free handler on consumer {{.Consumer}} since {{.Since}}.",
	NextRunning:     "It has been running on consumer {{.Consumer}} since {{.Since}}.",
	NextDepth:       "Unless a consumer acknowledges it, it is held until RMQ can read the depth of its RabbitMQ queue.",
	NextResend:      "Unless a consumer acknowledges it or it is still in the broker, it is sent again {{.When}}.",
	NextDie:         "Unless a consumer acknowledges it or it is still in the broker, it becomes dead {{.When}}.",
	NextResolve:     "It stays dead until an operator resends or discards it.",
	NextDeliveries:  "Each of its deliveries goes its own way, and it is deleted after the last of them.",
	NextPurge:       "It is finished, and is deleted {{.When}}.",
}

// NextText fills in the sentence of a code, with its time in RFC 3339.
func NextText(code string, at time.Time, consumer string) string {
	instant := at.Format(time.RFC3339)
	return strings.NewReplacer("{{.When}}", "at "+instant, "{{.Since}}", instant, "{{.Consumer}}", consumer).Replace(NextSentences[code])
}
