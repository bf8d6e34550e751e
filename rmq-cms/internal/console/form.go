package console

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
	"mime"
	"mime/multipart"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// localTime is the format of <input type="datetime-local">.
const localTime = "2006-01-02T15:04"

// exactSuffix ends the name of a hidden field with the exact value of an input.
const exactSuffix = ".exact"

// form is what was typed. Its fields are named as in the HTTP API, so an error's field finds its input.
type form struct {
	url.Values
	*display
	sealer *sealer
	// unreadable is the first field that could not be parsed.
	unreadable error
	// fault is why the form was refused.
	fault *spec.Error
	// changes is what others have changed since the form was opened.
	changes []change
	// unshown lists the fields that the form only carries along.
	unshown []string
}

// parseForm reads a posted form. A file is a value as any other.
func parseForm(contentType string, body []byte) (url.Values, error) {
	mediaType, parameters, _ := mime.ParseMediaType(contentType)
	if mediaType != "multipart/form-data" {
		return url.ParseQuery(string(body))
	}
	values, parts := url.Values{}, multipart.NewReader(bytes.NewReader(body), parameters["boundary"])
	for {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return values, nil
		}
		var value strings.Builder
		if err == nil {
			_, err = io.Copy(&value, part)
		}
		if err != nil {
			return nil, err
		}
		values.Add(part.FormName(), value.String())
	}
}

func (f *form) text(name string) string { return strings.TrimSpace(f.Get(name)) }

// pasted is text without the invisible characters that a copy from a page or a spreadsheet can bring along.
func (f *form) pasted(name string) string {
	return strings.TrimFunc(f.Get(name), func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

// searched is pasted for an id or a key, which may really end in a space. Such a value comes from a link, and stays until it is typed over.
func (f *form) searched(name string) string {
	if !f.Has("typed") || f.Get(name) == f.Get(name+exactSuffix) {
		return f.Get(name)
	}
	return f.pasted(name)
}

// keepExactTimes puts back the instants whose inputs were not changed. An input has no offset, so alone it cannot tell the two passes of a repeated hour apart.
func (f *form) keepExactTimes() {
	for field := range f.Values {
		name, carries := strings.CutSuffix(field, exactSuffix)
		exact, isTime := f.parseTime(f.Get(field))
		if typed, ok := f.parseTime(f.Get(name)); carries && isTime && ok && f.localText(typed) == f.localText(exact) {
			f.Set(name, f.Get(field))
		}
	}
}

func (f *form) localText(t time.Time) string {
	return strings.TrimSuffix(t.In(f.zone).Format(localTime+":05"), ":00")
}

// exactValue is what an input carries beside the value that it shows, or nothing.
func (f *form) exactValue(in field) string {
	if t, ok := f.parseTime(f.Get(in.Name)); ok && in.Type == "datetime-local" {
		return instant(t)
	}
	return when(in.Exact && f.Get(in.Name) != f.pasted(in.Name), f.Get(in.Name))
}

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
	return f.Has(name) && !slices.Contains(f.unshown, name) || strings.HasPrefix(name, "bindings[") || name == "ordered" || name == "roles" || name == "permissions" || name == "inbox"
}

// fill shows stored values in a form.
func (f *form) fill(pairs ...string) {
	for i := 0; i+1 < len(pairs); i += 2 {
		f.Set(pairs[i], pairs[i+1])
	}
}

func (f *form) invalid(field, key string) error {
	return &spec.Error{Code: spec.Invalid, Field: field, Message: f.T(key)}
}

// expect notes that a field is unreadable, unless it is empty or was read.
func (f *form) expect(read bool, field, key string) {
	if !read && f.text(field) != "" {
		f.unreadable = cmp.Or(f.unreadable, f.invalid(field, key))
	}
}

// readCount refuses a typed 0, which the service would take for an empty field.
func (f *form) readCount(field string) int64 {
	n, err := strconv.ParseInt(f.text(field), 10, 64)
	f.expect(err == nil, field, "invalid.integer")
	f.expect(n > 0, field, "invalid.positive")
	return n
}

func (f *form) readFloat(field string) float64 {
	n, err := strconv.ParseFloat(f.text(field), 64)
	f.expect(err == nil && !math.IsNaN(n) && !math.IsInf(n, 0), field, "invalid.number")
	return n
}

// readDuration refuses a typed 0, as readCount does.
func (f *form) readDuration(field string) spec.Duration {
	var d spec.Duration
	f.expect(d.UnmarshalText([]byte(f.text(field))) == nil, field, "invalid.duration")
	f.expect(d > 0, field, "invalid.positive")
	return d
}

// readDurations never returns nil: an empty list is a choice, and not the default.
func (f *form) readDurations(field string) []spec.Duration {
	words := f.words(field)
	list := make([]spec.Duration, len(words))
	for i, word := range words {
		f.expect(list[i].UnmarshalText([]byte(word)) == nil, field, "invalid.duration")
	}
	return list
}

func (f *form) readTime(field string) time.Time {
	t, ok := f.parseTime(f.text(field))
	f.expect(ok, field, "invalid.time")
	return t
}

// shownValue is what an input starts with. A secret is never sent back.
func (f *form) shownValue(in field) string {
	value := f.Get(in.Name)
	switch in.Type {
	case "password":
		return ""
	case "datetime-local":
		if t, ok := f.parseTime(value); ok {
			return f.localText(t)
		}
	}
	return value
}

// tick returns the value of a box.
func tick(on bool) string { return when(on, "on") }

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
