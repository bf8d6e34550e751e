package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/routing"
)

// The form refuses what is valid but is far more often a slip, such as an empty key. In quotes, or as JSON, it is taken as it stands.

const (
	// bindingsField holds the rows, one to a value, while a form is merged.
	bindingsField = "bindings"
	// hiddenField carries the number of bindings that the viewer may not see.
	hiddenField = "hidden_bindings"
)

var bindingColumns = [4]string{"binding.queue", "binding.key", "binding.headers", "binding.match"}

// bindingRow is a binding as it is typed.
type bindingRow struct{ Queue, Key, Headers, Match string }

func rowOf(topicType spec.TopicType, b spec.Binding) bindingRow {
	row := bindingRow{Queue: b.Queue, Key: b.Key, Match: string(cmp.Or(b.Match, spec.MatchAll))}
	if key, fault := parseKey(topicType, b.Key); fault != "" || key != b.Key {
		row.Key = strconv.Quote(b.Key)
	}
	if topicType == spec.TypeHeaders {
		row.Headers = headersText(b.Headers)
	}
	return row
}

func (row bindingRow) addTo(values url.Values) {
	for i, cell := range []string{row.Queue, row.Key, row.Headers, row.Match} {
		values.Add(bindingColumns[i], cell)
	}
}

func (row bindingRow) String() string {
	return strings.TrimSpace(row.Key+strings.ReplaceAll(row.Headers, "\n", ", ")+when(row.Headers != "", " ("+row.Match+")")+" → ") + " " + row.Queue
}

// bindingRows returns the rows that are not blank, up to one more than a topic may have.
func bindingRows(values url.Values) (rows []bindingRow) {
	for i := range values[bindingColumns[0]] {
		cell := func(column int) string {
			if cells := values[bindingColumns[column]]; i < len(cells) {
				return strings.TrimSpace(strings.ReplaceAll(cells[i], "\r\n", "\n"))
			}
			return ""
		}
		if row := (bindingRow{cell(0), cell(1), cell(2), cell(3)}); row.Queue+row.Key+row.Headers != "" && len(rows) <= spec.MaxBindings {
			rows = append(rows, row)
		}
	}
	return rows
}

// joinBindings returns a copy of a form's values in which each binding is one value. splitBindings is its inverse.
func joinBindings(values url.Values) url.Values {
	joined := maps.Clone(values)
	for _, column := range bindingColumns {
		joined.Del(column)
	}
	for _, row := range bindingRows(values) {
		encoded, _ := json.Marshal(row) // Strings always encode.
		joined.Add(bindingsField, string(encoded))
	}
	return joined
}

func splitBindings(joined url.Values) url.Values {
	for _, encoded := range joined[bindingsField] {
		decodeRow(encoded).addTo(joined)
	}
	joined.Del(bindingsField)
	return joined
}

func decodeRow(encoded string) (row bindingRow) {
	_ = json.Unmarshal([]byte(encoded), &row) // What is not a row is a blank one.
	return row
}

// parse returns the binding, or the cell at fault and the key of its error. Nothing that was typed is dropped.
func (row bindingRow) parse(topicType spec.TopicType) (b spec.Binding, cell, fault string) {
	b.Queue = row.Queue
	if b.Key, fault = parseKey(topicType, row.Key); fault != "" {
		return b, "key", fault
	}
	switch {
	case topicType != spec.TypeHeaders:
		fault = when(row.Headers != "", "invalid.headers.unread")
	case row.Headers == "":
		fault = "invalid.headers.empty"
	default:
		b.Match = spec.Match(row.Match)
		b.Headers, fault = parseHeaders(row.Headers)
	}
	return b, "headers", fault
}

func parseKey(topicType spec.TopicType, text string) (key, fault string) {
	if key, err := strconv.Unquote(text); err == nil && text[0] == '"' && topicType != spec.TypeHeaders {
		return key, ""
	}
	partWild := func(word string) bool { return len(word) > 1 && strings.ContainsAny(word, "*#") }
	switch {
	case topicType == spec.TypeFanout || topicType == spec.TypeHeaders:
		fault = when(text != "", "invalid.key.unread")
	case text == "":
		fault = "invalid.key.empty"
	case strings.ContainsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || !unicode.IsPrint(r) || strings.ContainsRune(`,，"`, r)
	}):
		fault = "invalid.key.space"
	case topicType == spec.TypeDirect && strings.ContainsAny(text, "*#"):
		fault = "invalid.key.direct"
	case slices.ContainsFunc(strings.Split(text, "."), partWild):
		fault = "invalid.key.wildcard"
	}
	return text, fault
}

func bindingField(index int, name string) string { return fmt.Sprintf("bindings[%d].%s", index, name) }

// parseHeaders reads one name=value a line, or a JSON object. It returns the key of an error, if there is one.
func parseHeaders(text string) (headers map[string]string, fault string) {
	headers = map[string]string{}
	if strings.HasPrefix(text, "{") {
		return headers, parseJSONHeaders(text, headers)
	}
	for line := range strings.Lines(strings.ReplaceAll(text, "\r", "\n")) {
		name, value, found := strings.Cut(line, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		switch _, twice := headers[name]; {
		case !found && name == "":
		case !found || routing.IsMistyped(name, value):
			return nil, "invalid.headers"
		case twice:
			return nil, "invalid.headers.twice"
		default:
			headers[name] = value
		}
	}
	return headers, ""
}

func parseJSONHeaders(text string, headers map[string]string) (fault string) {
	if json.Unmarshal([]byte(text), &headers) != nil {
		return "invalid.headers"
	}
	tokens := 0
	for decoder := json.NewDecoder(strings.NewReader(text)); ; tokens++ {
		if _, err := decoder.Token(); err != nil {
			return when(tokens != 2+2*len(headers), "invalid.headers.twice")
		}
	}
}

// headersText is the inverse of parseHeaders. It falls back on JSON for headers that lines would alter.
func headersText(headers map[string]string) string {
	text := strings.Join(slice.Map(slices.Sorted(maps.Keys(headers)), func(name string) string { return name + "=" + headers[name] }), "\n")
	if parsed, fault := parseHeaders(text); fault == "" && maps.Equal(parsed, headers) && !strings.Contains(text, "\x00") {
		return cmp.Or(text, "{}")
	}
	quoted, _ := json.Marshal(headers) // A map of strings always encodes.
	return string(quoted)
}

// ruleText says which messages a binding takes.
func (d *display) ruleText(topicType spec.TopicType, b spec.Binding) string {
	conditions := slice.Map(slices.Sorted(maps.Keys(b.Headers)), func(name string) string {
		return d.T("rule.header", "Name", name, "Value", strconv.Quote(b.Headers[name]))
	})
	switch byHeaders := topicType == spec.TypeHeaders; {
	case byHeaders && b.Match == spec.MatchAny && len(conditions) == 0:
		return d.T("rule.none")
	case byHeaders && b.Match == spec.MatchAny:
		return d.T("rule.any", "Conditions", strings.Join(conditions, d.T("rule.or")))
	case byHeaders && len(conditions) > 0:
		return d.T("rule.all", "Conditions", strings.Join(conditions, d.T("rule.and")))
	case byHeaders, topicType == spec.TypeFanout, topicType == spec.TypeTopic && b.Key == "#":
		return d.T("rule.every")
	case b.Key == "":
		return d.T("rule.no_key")
	case topicType == spec.TypeTopic && slices.ContainsFunc(strings.Split(b.Key, "."), func(word string) bool { return word == "*" || word == "#" }):
		return d.T("rule.pattern", "Key", strconv.Quote(b.Key))
	}
	return d.T("rule.key", "Key", strconv.Quote(b.Key))
}
