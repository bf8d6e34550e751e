package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// checkText refuses what encoding/json would silently turn into U+FFFD, which alters a body and can make two ids one.
func checkText(data []byte) error {
	if !utf8.Valid(data) {
		return spec.Invalid.Errorf("the request is not valid UTF-8; send other bytes as body_base64")
	}
	for {
		_, rest, found := bytes.Cut(data, []byte{'\\'})
		if !found || len(rest) == 0 {
			return nil
		}
		data = rest[1:]
		if first := escapedUnit(rest); utf16.IsSurrogate(first) {
			second, paired := bytes.CutPrefix(rest[5:], []byte{'\\'})
			if !paired || utf16.DecodeRune(first, escapedUnit(second)) == utf8.RuneError {
				return spec.Invalid.Errorf("the request escapes half of a surrogate pair; send other bytes as body_base64")
			}
			data = second[5:]
		}
	}
}

// checkParameters refuses an empty parameter, as from a script's unset variable. A filter without it selects more.
func checkParameters(query url.Values) error {
	for name := range query {
		if query.Get(name) == "" && name != "cursor" {
			return errEmpty(name)
		}
	}
	return nil
}

func errEmpty(field string) error {
	return spec.Invalid.Fieldf(fmt.Sprintf("%.200s", field), "is empty; give it a value or leave it out")
}

// escapedUnit returns the UTF-16 unit of a text that starts with "uXXXX", else 0.
func escapedUnit(text []byte) rune {
	if len(text) < 5 || text[0] != 'u' {
		return 0
	}
	unit, _ := strconv.ParseUint(string(text[1:5]), 16, 16)
	return rune(uint16(unit))
}

// decode reads JSON that carries messages. huma would first build a tree of all its values, at many times their size.
func decode[T any](data []byte) (*T, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	value := new(T)
	err := decoder.Decode(value)
	if err == nil {
		if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
			return nil, spec.Invalid.Errorf("the request goes on after its JSON object")
		}
		return value, nil
	}
	if e, ok := errors.AsType[*spec.Error](err); ok {
		return nil, e
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && e.Field != "" {
		return nil, spec.Invalid.Fieldf(e.Field[strings.LastIndex(e.Field, ".")+1:], "must be %s", jsonKind(e.Type))
	}
	if quoted, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok && len(quoted) < 200 {
		return nil, spec.Invalid.Fieldf(strings.Trim(quoted, `"`), "is not a known field")
	}
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, spec.Invalid.Errorf("the request is not valid JSON, at byte %d", e.Offset)
	}
	return nil, spec.Invalid.Errorf("the request must be one JSON object with known fields")
}

func jsonKind(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Int, reflect.Int64:
		return "a whole number"
	default:
		return "an object"
	}
}

// headers are a message's. Far too many are refused before a map is built of them.
type headers map[string]string

func (h *headers) UnmarshalJSON(data []byte) error {
	if len(data) > 8*spec.MaxHeaderBytes { // An escape takes six bytes.
		return spec.TooLarge.Fieldf("headers", "are over %d bytes (32 KiB) together", spec.MaxHeaderBytes)
	}
	if json.Unmarshal(data, (*map[string]string)(h)) != nil {
		return spec.Invalid.Fieldf("headers", "must be an object of strings")
	}
	return nil
}

// rawItems are a batch's items, each still to be decoded, so that a bad one fails alone.
type rawItems []json.RawMessage

func (items *rawItems) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if token, _ := decoder.Token(); token != json.Delim('[') {
		return spec.Invalid.Fieldf("items", "must be an array")
	}
	for decoder.More() {
		if len(*items) == spec.MaxItems {
			return spec.TooLarge.Fieldf("items", "has too many entries; the limit is %d", spec.MaxItems)
		}
		var item json.RawMessage
		if err := decoder.Decode(&item); err != nil {
			return err
		}
		*items = append(*items, item)
	}
	return nil
}

// parseDuration reads an optional duration.
func parseDuration(field, text string) (spec.Duration, error) {
	var d spec.Duration
	if text != "" && d.UnmarshalText([]byte(text)) != nil {
		return 0, spec.Invalid.Fieldf(field, "must be %s", spec.DurationForm)
	}
	return d, nil
}

// parseTime reads an optional time.
func parseTime(field, text string) (time.Time, error) {
	var t time.Time
	if text != "" && t.UnmarshalText([]byte(text)) != nil {
		return t, spec.Invalid.Fieldf(field, "must be an RFC 3339 time, such as 2030-01-02T15:04:05Z")
	}
	return t, nil
}
