package console

import (
	"cmp"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// localTime is the format of <input type="datetime-local">.
const localTime = "2006-01-02T15:04"

// form is what was typed. Its fields are named as in the HTTP API, so an error's field finds its input.
type form struct {
	url.Values
	// unreadable is the first field that could not be parsed.
	unreadable error
	// fault is why the form was refused.
	fault *spec.Error
}

func (f *form) text(name string) string { return strings.TrimSpace(f.Get(name)) }

func (f *form) ticked(name string) bool { return f.Get(name) != "" }

func (f *form) chose(name, value string) bool { return slices.Contains(f.Values[name], value) }

// words splits a list that is typed with spaces or commas.
func (f *form) words(name string) []string {
	return strings.Fields(strings.NewReplacer(",", " ", "，", " ").Replace(f.Get(name)))
}

// faultOf returns what is wrong with a field, or nothing.
func (f *form) faultOf(name string) string {
	if f.fault == nil || f.fault.Field != name {
		return ""
	}
	return f.fault.Message
}

// faultIsPlaced reports whether the error shows beside a field. A box that is not ticked is not posted.
func (f *form) faultIsPlaced() bool {
	name := f.fault.Field
	return f.Has(name) || strings.HasPrefix(name, "bindings[") || name == "ordered" || name == "roles" || name == "permissions"
}

// fill shows stored values in a form.
func (f *form) fill(pairs ...string) {
	for i := 0; i+1 < len(pairs); i += 2 {
		f.Set(pairs[i], pairs[i+1])
	}
}

func (v *visit) invalid(field, key string) error {
	return &spec.Error{Code: spec.Invalid, Field: field, Message: v.T(key)}
}

// expect notes that a field is unreadable, unless it is empty or was read.
func (v *visit) expect(read bool, field, key string) {
	if !read && v.form.text(field) != "" {
		v.form.unreadable = cmp.Or(v.form.unreadable, v.invalid(field, key))
	}
}

// readCount refuses a typed 0, which the service would take for an empty field.
func (v *visit) readCount(field string) int64 {
	n, err := strconv.ParseInt(v.form.text(field), 10, 64)
	v.expect(err == nil, field, "invalid.integer")
	v.expect(n > 0, field, "invalid.positive")
	return n
}

func (v *visit) readFloat(field string) float64 {
	n, err := strconv.ParseFloat(v.form.text(field), 64)
	v.expect(err == nil && !math.IsNaN(n) && !math.IsInf(n, 0), field, "invalid.number")
	return n
}

// readDuration refuses a typed 0, as readCount does.
func (v *visit) readDuration(field string) spec.Duration {
	var d spec.Duration
	v.expect(d.UnmarshalText([]byte(v.form.text(field))) == nil, field, "invalid.duration")
	v.expect(d > 0, field, "invalid.positive")
	return d
}

// readDurations never returns nil: an empty list is a choice, and not the default.
func (v *visit) readDurations(field string) []spec.Duration {
	words := v.form.words(field)
	list := make([]spec.Duration, len(words))
	for i, word := range words {
		v.expect(list[i].UnmarshalText([]byte(word)) == nil, field, "invalid.duration")
	}
	return list
}

func (v *visit) readTime(field string) time.Time {
	t, ok := v.parseTime(v.form.text(field))
	v.expect(ok, field, "invalid.time")
	return t
}

// parseTime reads a time as addresses have it, or as it is typed, in the viewer's zone.
func (v *visit) parseTime(text string) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339, localTime, localTime + ":05"} {
		if t, err := time.ParseInLocation(layout, text, v.zone); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// shownValue is what an input starts with. A secret is never sent back.
func (v *visit) shownValue(f field) string {
	value := v.form.Get(f.Name)
	switch f.Type {
	case "password":
		return ""
	case "datetime-local":
		if t, ok := v.parseTime(value); ok {
			return strings.TrimSuffix(t.In(v.zone).Format(localTime+":05"), ":00")
		}
	}
	return value
}

// subject is the name of what a form saves: the path's, or the typed one of something new.
func (v *visit) subject() string { return cmp.Or(v.name, v.form.text("name")) }

// version is that of the settings which a form was filled from. Something new has the empty one,
// so that its form replaces nothing that already has its name.
func (v *visit) version() *string { return new(when(v.name != "", v.form.Get("version"))) }

func (v *visit) readCheck() spec.Check {
	return spec.Check{
		Endpoint: v.readEndpoint("check"), After: v.readDuration("check.after"),
		Timeout: v.readDuration("check.timeout"), MaxAttempts: int(v.readCount("check.max_attempts")),
	}
}

func (v *visit) readEndpoint(parent string) spec.Endpoint {
	v.expect(!v.form.ticked(parent+".remove_secret"), parent+".secret", "invalid.secret_and_removal")
	return spec.Endpoint{
		URL: v.form.text(parent + ".url"), Secret: v.form.Get(parent + ".secret"), RemoveSecret: v.form.ticked(parent + ".remove_secret"),
	}
}

func (f *form) fillCheck(c spec.Check) {
	f.fillEndpoint("check", c.Endpoint)
	f.fill("check.after", c.After.String(), "check.timeout", c.Timeout.String(), "check.max_attempts", strconv.Itoa(c.MaxAttempts))
}

func (f *form) fillEndpoint(parent string, e spec.Endpoint) {
	f.fill(parent+".url", e.URL, parent+".has_secret", tick(e.HasSecret))
}

// tick returns the value of a box.
func tick(on bool) string { return when(on, "on") }

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
