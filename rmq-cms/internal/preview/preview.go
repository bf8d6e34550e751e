// Package preview makes any body fit to show on a page.
package preview

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Kind says how a body is shown.
type Kind string

// The kinds of preview.
const (
	JSON   Kind = "json"
	Text   Kind = "text"
	Binary Kind = "binary"
)

// How much of a body is shown, in bytes.
const (
	MaxText   = 64 << 10
	MaxBinary = 4 << 10
)

// maxIndent keeps a deeply nested body from growing with the square of its size.
const maxIndent = 16

// Span is a piece of a preview. Its class is name, string or literal in JSON, and otherwise empty.
type Span struct{ Class, Text string }

// Preview is the start of a body, or all of it.
type Preview struct {
	Kind  Kind
	Spans []Span
	// Shown is how many of the body's bytes the spans stand for.
	Shown int
}

var jsonToken = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}\[\],:]|[^\s"{}\[\],:]+`)

// Of returns the preview of a body.
func Of(body []byte) Preview {
	shown := min(len(body), MaxText)
	switch {
	case !utf8.Valid(body) || bytes.ContainsFunc(body[:shown], unprintable):
		shown = min(shown, MaxBinary)
		return Preview{Kind: Binary, Spans: []Span{{Text: hex.Dump(body[:shown])}}, Shown: shown}
	case shown == len(body) && json.Valid(body):
		return Preview{Kind: JSON, Spans: indent(jsonToken.FindAllString(string(body), -1)), Shown: shown}
	}
	for shown < len(body) && !utf8.RuneStart(body[shown]) {
		shown--
	}
	return Preview{Kind: Text, Spans: []Span{{Text: string(body[:shown])}}, Shown: shown}
}

func unprintable(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\r' && r != '\t' }

// indent lays out the tokens of valid JSON and changes none, so numbers keep every digit and keys their order.
func indent(tokens []string) []Span {
	spans := make([]Span, 0, len(tokens))
	depth := 0
	newline := func() string { return "\n" + strings.Repeat("  ", min(depth, maxIndent)) }
	for i, token := range tokens {
		span := Span{Text: token}
		switch {
		case token == "{" || token == "[":
			depth++
			span.Text += newline()
		case token == "}" || token == "]":
			depth--
			span.Text = newline() + token
		case token == ",":
			span.Text += newline()
		case token == ":":
			span.Text += " "
		case i+1 < len(tokens) && tokens[i+1] == ":":
			span.Class = "name"
		case token[0] == '"':
			span.Class = "string"
		default:
			span.Class = "literal"
		}
		spans = append(spans, span)
	}
	return spans
}
