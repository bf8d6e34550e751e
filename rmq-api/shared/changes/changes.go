// Package changes compares settings by the names that the HTTP API gives them.
package changes

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Change is one setting that differs. A side that is not set is nil.
type Change struct {
	Setting string          `json:"setting"`
	From    json.RawMessage `json:"from"`
	To      json.RawMessage `json:"to"`
}

// Between returns the changes by name. It leaves out what merely follows from a change, such as the version.
// The settings must hold no secret.
func Between[Settings any](old, next Settings) (changes []Change) {
	from, to := leaves(old), leaves(next)
	all := maps.Clone(from)
	maps.Copy(all, to)
	for _, setting := range slices.Sorted(maps.Keys(all)) {
		if setting != "version" && setting != "hidden_bindings" && !strings.HasSuffix(setting, ".has_previous_secret") && !bytes.Equal(from[setting], to[setting]) {
			changes = append(changes, Change{setting, from[setting], to[setting]})
		}
	}
	return changes
}

// String words a change, as in "retention: 24h → 1h".
func (c Change) String() string { return c.Setting + ": " + Text(c.From) + " → " + Text(c.To) }

// Text words a value. Only a single plain word loses its quotes, so that no text can pass for a further change.
func Text(value json.RawMessage) string {
	var word string
	switch {
	case value == nil || string(value) == "null":
		return "(none)"
	case json.Unmarshal(value, &word) == nil && word != "" && !strings.ContainsFunc(word, needsQuotes):
		return word
	}
	return string(value)
}

func needsQuotes(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"();`, r) }

func leaves[Settings any](settings Settings) map[string]json.RawMessage {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(settings) // only a rate that validation refuses can fail
	all := map[string]json.RawMessage{}
	flatten("", encoded.Bytes(), all)
	return all
}

// flatten stores the leaves of a JSON object by their dotted names.
func flatten(prefix string, object json.RawMessage, leaves map[string]json.RawMessage) (isObject bool) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(object, &fields) != nil {
		return false
	}
	for name, value := range fields {
		if !flatten(prefix+name+".", value, leaves) {
			leaves[prefix+name] = value
		}
	}
	return true
}
