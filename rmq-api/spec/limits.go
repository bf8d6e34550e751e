package spec

import (
	"cmp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Limits on what a caller may send. Sizes are in bytes.
const (
	MaxBody         = 4 << 20
	MaxID           = 128
	MaxKey          = 128
	MaxName         = 120
	MaxHeaders      = 64
	MaxHeaderBytes  = 32 << 10
	MaxItems        = 1000
	MaxRequestBytes = 16 << 20
	MaxBindings     = 256
	MaxDelay        = 365 * 24 * time.Hour
	MaxResends      = 100
	MaxURL          = 2048
	// MaxSubscriberBindings is the share of a topic's bindings that a caller who may only subscribe to it can take.
	MaxSubscriberBindings = 32
	// MaxShortText bounds what AMQP carries as a short string: routing keys, content types and header names.
	MaxShortText = 255
	// MaxReason is the length to which reasons are cut, and the limit of a description.
	MaxReason = 1024
	// MaxReceives bounds the items of a receiveBatch.
	MaxReceives = 100
	// MaxWait is the longest that receiveMessages waits for a first message.
	MaxWait = 2 * time.Second
)

// ValidateID checks a message id.
func ValidateID(id string) error {
	return cmp.Or(required("id", id), ValidateLine("id", id, MaxID))
}

// ValidateName checks the name of a queue, topic, producer, user, role or token.
func ValidateName(field, name string) error {
	if err := cmp.Or(required(field, name), ValidateLine(field, name, MaxName)); err != nil {
		return err
	}
	// Names appear in URL paths and in the patterns of roles.
	if strings.ContainsAny(name, "/*,") || strings.ContainsFunc(name, unicode.IsSpace) || strings.Trim(name, ".") == "" {
		return Invalid.Fieldf(field, `must not hold white space, "/", "*" or ",", or be only dots`)
	}
	return nil
}

// ValidateLine checks one line of text, which may be empty. Databases alter NUL and invalid
// UTF-8, which could make two ids into one, so both are refused.
func ValidateLine(field, text string, limit int) error {
	switch {
	case len(text) > limit:
		return TooLarge.Fieldf(field, "is %d bytes; the limit is %d", len(text), limit)
	case !utf8.ValidString(text):
		return Invalid.Fieldf(field, "must be valid UTF-8")
	case strings.ContainsFunc(text, unicode.IsControl):
		return Invalid.Fieldf(field, "must not hold control characters")
	}
	return nil
}

// ValidateCount checks the length of a request's list.
func ValidateCount(field string, count int) error {
	if count > MaxItems {
		return TooLarge.Fieldf(field, "has %d entries; the limit is %d", count, MaxItems)
	}
	return nil
}

// CleanReason makes any text fit to store as a reason. A failure report is never refused for its wording.
func CleanReason(text string) string {
	if len(text) > MaxReason {
		text = text[:MaxReason]
	}
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "?"), "?")
}

func required(field, value string) error {
	if value == "" {
		return Invalid.Fieldf(field, "is required")
	}
	return nil
}

func between(field string, d, least, most time.Duration) error {
	if d < least || d > most {
		return Invalid.Fieldf(field, "must be between %s and %s", Duration(least), Duration(most))
	}
	return nil
}
