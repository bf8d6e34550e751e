package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// bindingRow is a binding as it is typed.
type bindingRow struct{ Queue, Key, Headers, Match string }

func rowOf(b spec.Binding) bindingRow {
	return bindingRow{Queue: b.Queue, Key: b.Key, Headers: headersText(b.Headers), Match: string(b.Match)}
}

// bindingRows returns the rows that are not blank, up to one more than a topic may have.
func bindingRows(f *form) []bindingRow {
	var rows []bindingRow
	for i, queue := range f.Values["binding.queue"] {
		cell := func(name string) string {
			if column := f.Values[name]; i < len(column) {
				return column[i]
			}
			return ""
		}
		row := bindingRow{Queue: strings.TrimSpace(queue), Key: cell("binding.key"), Headers: cell("binding.headers"), Match: cell("binding.match")}
		if row.Queue+row.Key+row.Headers != "" && len(rows) <= spec.MaxBindings {
			rows = append(rows, row)
		}
	}
	return rows
}

// readBinding leaves out the fields that the form hides for the chosen type.
func readBinding(f *form, topicType spec.TopicType, index int, row bindingRow) spec.Binding {
	if topicType != spec.TypeHeaders {
		return spec.Binding{Queue: row.Queue, Key: when(topicType != spec.TypeFanout, row.Key)}
	}
	headers, ok := parseHeaders(row.Headers)
	if !ok {
		f.unreadable = cmp.Or(f.unreadable, f.invalid(bindingField(index, "headers"), "invalid.headers"))
	}
	return spec.Binding{Queue: row.Queue, Headers: headers, Match: spec.Match(row.Match)}
}

func bindingField(index int, name string) string { return fmt.Sprintf("bindings[%d].%s", index, name) }

// parseHeaders reads one name=value a line, or a JSON object.
func parseHeaders(text string) (map[string]string, bool) {
	headers := map[string]string{}
	if strings.HasPrefix(text, "{") {
		return headers, json.Unmarshal([]byte(text), &headers) == nil
	}
	for line := range strings.Lines(strings.ReplaceAll(text, "\r", "\n")) {
		if name, value, found := strings.Cut(line, "="); found {
			headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
		} else if strings.TrimSpace(line) != "" {
			return nil, false
		}
	}
	return headers, true
}

// headersText is the inverse of parseHeaders. It falls back on JSON for headers that lines would alter.
func headersText(headers map[string]string) string {
	text := strings.Join(slice.Map(slices.Sorted(maps.Keys(headers)), func(name string) string { return name + "=" + headers[name] }), "\n")
	if parsed, ok := parseHeaders(text); ok && maps.Equal(parsed, headers) && !strings.Contains(text, "\x00") {
		return text
	}
	quoted, _ := json.Marshal(headers) // A map of strings always encodes.
	return string(quoted)
}

// bindingTags words the first bindings of a topic.
func bindingTags(r *request, t spec.Topic) []string {
	const most = 8
	list := slice.Map(t.Bindings[:min(len(t.Bindings), most)], func(b spec.Binding) string {
		rule := cmp.Or(strings.ReplaceAll(headersText(b.Headers), "\n", ", "), b.Key)
		return when(rule != "", rule+" → ") + b.Queue
	})
	if rest := len(t.Bindings) - most; rest > 0 {
		list = append(list, r.N("topic.more", int64(rest)))
	}
	return list
}
