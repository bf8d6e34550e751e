package admin

import (
	"strings"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// NextStep says what happens to a message next, and when.
type NextStep struct {
	Code     string    `json:"code"`
	At       time.Time `json:"at,omitzero"`
	Text     string    `json:"text"`
	Consumer string    `json:"consumer,omitempty" doc:"The consumer that holds the message."`
	Notes    []string  `json:"notes,omitempty" doc:"What else bears on the step: in_broker, paused, broker_down, no_scheduler or late_confirm. The text includes them."`
}

func decodeNextStep(n *adminpb.NextStep) NextStep {
	if n == nil {
		return NextStep{}
	}
	return NextStep{Code: n.Code, At: wire.DecodeTime(n.At), Text: n.Text, Consumer: n.Consumer, Notes: n.Notes}
}

// The codes of a message's next step. [NextSentences] says what each means.
const (
	NextCheck       = "check"
	NextChecking    = "checking"
	NextDoubt       = "doubt"
	NextDecide      = "decide"
	NextDeliver     = "deliver"
	NextSending     = "sending"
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
	NextChecking:    "RMQ is asking its producer whether the transaction committed.",
	NextDoubt:       "Unless its producer confirms or cancels it, it becomes in doubt {{.When}}.",
	NextDecide:      "It stays in doubt until its producer or an operator confirms or cancels it.",
	NextDeliver:     "It is due, and goes out in its turn.",
	NextSending:     "A copy is going out now.",
	NextDelayed:     "It is delayed, and becomes due {{.When}}.",
	NextRetry:       "Its next attempt is due {{.When}}.",
	NextPaused:      "It is due, and waits until its queue is resumed.",
	NextWaitsBehind: "It becomes due once the earlier messages with its key are done or discarded.",
	NextPull:        "It goes out when a consumer pulls it.",
	NextHandedOver:  "It goes out when {{.Consumer}}, which handed it over, consumes its queue. A resend offers it to every consumer.",
	NextBrokerDown:  "It goes out once the broker is back, which costs it no attempt.",
	NextHeld:        "It has been waiting for a free handler on consumer {{.Consumer}} since {{.Since}}.",
	NextRunning:     "It has been running on consumer {{.Consumer}} since {{.Since}}.",
	NextDepth:       "Unless a consumer acknowledges it, it is held until RMQ can read the depth of its RabbitMQ queue.",
	NextResend:      "Unless a consumer acknowledges it, its next attempt is due {{.When}}.",
	NextDie:         "Unless a consumer acknowledges it, it becomes dead {{.When}}.",
	NextResolve:     "It stays dead until an operator resends or discards it.",
	NextDeliveries:  "Each of its deliveries goes its own way, and it is deleted after the last of them.",
	NextPurge:       "It is finished, and is deleted {{.When}}.",
}

// The notes on a next step. [NoteSentences] says what each means.
const (
	NoteInBroker    = "in_broker"
	NotePaused      = "paused"
	NoteBrokerDown  = "broker_down"
	NoteNoScheduler = "no_scheduler"
	NoteLateConfirm = "late_confirm"
)

// NoteSentences holds the English sentence of each note.
var NoteSentences = map[string]string{
	NoteInBroker:    "RMQ waits longer if its copy is still in the broker then.",
	NotePaused:      "Its queue is paused, so no copy goes out until it is resumed.",
	NoteBrokerDown:  "The broker is down, so no copy goes out until it is back.",
	NoteNoScheduler: "No scheduler is running, so the step waits until one starts.",
	NoteLateConfirm: "If its producer confirms it before then, it is delivered after all.",
}

// NextText fills in the sentence of a code, with its time in RFC 3339, and adds those of the notes.
func NextText(code string, at time.Time, consumer string, notes ...string) string {
	instant := at.Format(time.RFC3339)
	text := strings.NewReplacer("{{.When}}", "at "+instant, "{{.Since}}", instant, "{{.Consumer}}", consumer).Replace(NextSentences[code])
	for _, note := range notes {
		text += " " + NoteSentences[note]
	}
	return text
}
