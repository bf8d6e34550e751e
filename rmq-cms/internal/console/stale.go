package console

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
)

// A form carries the values that it was opened with. If someone else saves first, those tell their changes from the viewer's own,
// and the form comes back with both.

const seenField = "seen"

// lists are the fields that hold a set. Each entry is added or removed on its own.
var lists = []string{"roles", "permissions", bindingsField}

// change is a value that someone else has changed. Yours is set if the viewer has changed it too, to something else.
type change struct{ Label, From, To, Yours string }

// remember makes the form's values the ones that it was opened with.
func (f *form) remember() {
	if f.Get("version") != "" {
		f.Set(seenField, joinBindings(f.Values).Encode())
	}
}

// explainConflict words the refusal of a form whose subject has changed, and brings the form up to date. It returns other errors as they are.
func (e editor) explainConflict(r *request, err error) error {
	switch fault := backend.Fault(err); {
	case fault.Field == spec.FieldIfVersion && r.name == "":
		return &spec.Error{Code: spec.Conflict, Field: "name", Message: r.T("invalid.taken")}
	case fault.Code == spec.Forbidden && r.name == "" && e.needs == spec.WriteQueues && !r.me.Grants.Can(e.needs, subjectOf(r)):
		return &spec.Error{Code: spec.Forbidden, Field: "name", Message: r.T("invalid.foreign_name", "Patterns", patternsOf(r, e.needs))}
	case fault.Field != spec.FieldIfVersion:
		return fault
	}
	current := *r
	current.form = &form{Values: url.Values{}, display: r.display}
	if err := e.fill(&current); err != nil {
		fault := backend.Fault(err)
		switch {
		case fault.Code != spec.NotFound:
			return fault
		case !e.recreates:
			return spec.Conflict.Errorf("%s", r.T("invalid.deleted"))
		}
		r.form.fill("version", "", seenField, "")
		return spec.Conflict.Errorf("%s", r.T("invalid.deleted.recreate"))
	}
	if r.form.merge(current.form); len(r.form.changes) == 0 {
		return spec.Conflict.Errorf("%s", r.T("invalid.stale.secret"))
	}
	return spec.Conflict.Errorf("%s", r.T("invalid.stale"))
}

func patternsOf(r *request, p spec.Permission) string {
	grant, _ := r.me.Grants.Of(p)
	return strings.Join(grant.Patterns, " ")
}

// merge takes over the changes in the stored values, except where the viewer has changed the same one.
func (f *form) merge(stored *form) {
	seen, _ := url.ParseQuery(f.Get(seenField)) // What cannot be read counts as changed.
	theirs, mine := joinBindings(stored.Values), joinBindings(f.Values)
	names := slices.Concat(slices.Collect(maps.Keys(seen)), slices.Collect(maps.Keys(theirs)))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		switch from, to := seen.Get(name), theirs.Get(name); {
		case slices.Contains(lists, name):
			mine[name] = f.mergeList(name, seen[name], theirs[name], mine[name])
		case from == to || f.label(name) == "":
			mine[name] = mine[name][:min(1, len(mine[name]))]
		case mine.Get(name) == from || mine.Get(name) == to:
			f.changes = append(f.changes, change{Label: f.label(name), From: f.valueText(name, from), To: f.valueText(name, to)})
			mine.Set(name, to)
		default:
			f.changes = append(f.changes, change{f.label(name), f.valueText(name, from), f.valueText(name, to), f.valueText(name, mine.Get(name))})
		}
	}
	stored.remember()
	f.Values = splitBindings(mine)
	f.fill("version", stored.Get("version"), seenField, stored.Get(seenField), hiddenField, stored.Get(hiddenField))
}

func (f *form) mergeList(name string, seen, theirs, mine []string) []string {
	without := func(list []string, others ...string) []string {
		return slices.DeleteFunc(slices.Clone(list), func(entry string) bool { return slices.Contains(others, entry) })
	}
	removed := without(seen, theirs...)
	removedByBoth, addedByViewer := without(removed, mine...), without(without(mine, seen...), theirs...)
	for _, entry := range removed {
		f.changes = append(f.changes, change{Label: f.label(name), From: f.valueText(name, entry), To: none})
	}
	mine = without(mine, removed...)
	for _, entry := range without(theirs, seen...) {
		c := change{Label: f.label(name), From: none, To: f.valueText(name, entry)}
		sameQueue := func(other string) bool {
			return name == bindingsField && decodeRow(other).Queue == decodeRow(entry).Queue
		}
		if own := slices.IndexFunc(addedByViewer, sameQueue); own >= 0 && slices.ContainsFunc(removedByBoth, sameQueue) { // Both have edited one binding.
			c.Yours = f.valueText(name, addedByViewer[own])
		} else {
			mine = append(without(mine, entry), entry)
		}
		f.changes = append(f.changes, c)
	}
	return mine
}

const none = "–"

// valueText words a field's value as its input shows it.
func (f *form) valueText(name, value string) string {
	if t, ok := f.parseTime(value); ok && name == "expires_at" {
		return f.clock(t)
	}
	switch prefix := map[string]string{
		"target.kind": "target.", "done_on": "done_on.", "target.queue_type": "queue_type.", "type": "topic.type.", "permissions": "permission.",
	}[name]; {
	case name == bindingsField:
		return decodeRow(value).String()
	case value == tick(true) && name != "description":
		return f.T("value.yes")
	case prefix != "" && value != "":
		return f.word(prefix, value)
	}
	return cmp.Or(value, none)
}
