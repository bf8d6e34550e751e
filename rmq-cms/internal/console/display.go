package console

import (
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // Viewers' zones must resolve in an image that has no zone files.

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/locale"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// display words and formats things for one viewer.
type display struct {
	locale.Language
	zone *time.Location
	// theme is light, dark, or empty to follow the system.
	theme string
	now   time.Time
}

func newDisplay(catalog *locale.Catalog, jar cookies, acceptLanguage string) *display {
	d := &display{Language: catalog.Pick(jar.get(languageCookie), acceptLanguage), zone: time.UTC, now: time.Now()}
	if zone, err := time.LoadLocation(jar.get(zoneCookie)); err == nil {
		d.zone = zone
	}
	if theme := jar.get(themeCookie); theme == "light" || theme == "dark" {
		d.theme = theme
	}
	return d
}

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

func (d *display) stateName(state spec.State) string { return d.word("state.", string(state)) }

// word translates a code of the service's. One that this release does not know is shown as it is.
func (d *display) word(prefix, code string) string { return d.Or(prefix+code, code) }

// clock adds the offset to a time that a clock change makes come twice.
func (d *display) clock(t time.Time) string {
	t = t.In(d.zone)
	text := t.Format(time.DateTime)
	for _, shift := range []time.Duration{time.Hour, -time.Hour, time.Hour / 2, -time.Hour / 2} {
		if t.Add(shift).Format(time.DateTime) == text {
			return text + t.Format(" -07:00")
		}
	}
	return text
}

func instant(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

func countText(c admin.Count) string { return locale.Number(c.Value) + when(c.Capped, "+") }

// counted is N for a count that may be capped.
func (d *display) counted(key string, c admin.Count, pairs ...string) string {
	return d.N(key, c.Value, append([]string{"Count", countText(c)}, pairs...)...)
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

func (d *display) options(prefix string, values ...string) []option {
	return slice.Map(values, func(value string) option {
		return option{Value: value, Label: d.word(prefix, value), Hint: d.Or(prefix+value+".hint", "")}
	})
}

// nextText is the sentence on what happens to a message next.
func (d *display) nextText(next admin.NextStep) string {
	at := d.T("time.soon")
	if next.At.After(d.now.Add(time.Second)) {
		at = d.T("time.due", "Relative", d.Relative(next.At, d.now), "Time", d.clock(next.At))
	}
	text := d.Or("next."+next.Code, next.Text, "When", at, "Since", d.clock(next.At), "Consumer", next.Consumer)
	for _, note := range next.Notes {
		text += " " + d.Or("note."+note, "")
	}
	return text
}

// parseTime reads a time as addresses have it, or as it is typed, in the viewer's zone.
func (d *display) parseTime(text string) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339, localTime, localTime + ":05"} {
		if t, err := time.ParseInLocation(layout, text, d.zone); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
