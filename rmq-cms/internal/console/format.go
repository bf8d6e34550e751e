package console

import (
	"strconv"
	"strings"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/locale"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// The classes that give a part its colour.
const (
	grey   = "tone-grey"
	red    = "tone-red"
	amber  = "tone-amber"
	green  = "tone-green"
	blue   = "tone-blue"
	violet = "tone-violet"
	accent = "tone-accent"
)

func stateTone(state spec.State) string {
	switch state {
	case spec.Dead:
		return red
	case spec.InDoubt:
		return amber
	case spec.Done, spec.Routed:
		return green
	case spec.Ready:
		return blue
	case spec.Sent:
		return violet
	default:
		return grey
	}
}

func (v *visit) stateName(state spec.State) string { return v.word("state.", string(state)) }

// word translates a code of the service's. One that this release does not know is shown as it is.
func (v *visit) word(prefix, code string) string { return v.Or(prefix+code, code) }

func (v *visit) clock(t time.Time) string { return t.In(v.zone).Format(time.DateTime) }

func instant(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

func countText(c admin.Count) string { return locale.Number(c.Value) + when(c.Capped, "+") }

// counted is N for a count that may be capped.
func (v *visit) counted(key string, c admin.Count, pairs ...string) string {
	return v.N(key, c.Value, append([]string{"Count", countText(c)}, pairs...)...)
}

func rateText(rate float64) string { return when(rate != 0, strconv.FormatFloat(rate, 'f', -1, 64)) }

func durationsText(list []spec.Duration) string {
	return strings.Join(slice.Map(list, spec.Duration.String), " ")
}

// shortID keeps the end of a long id, where generated ids differ.
func shortID(id string) string {
	if runes := []rune(id); len(runes) > 20 {
		return string(runes[:6]) + "…" + string(runes[len(runes)-10:])
	}
	return id
}
