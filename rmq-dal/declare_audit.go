package dal

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/shared/changes"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/audit"
)

// declared is the settings of a queue, topic or producer.
type declared[Settings any] interface {
	Endpoints() spec.Endpoints
	Redacted() Settings
}

// entriesFor words a change of settings for the audit log. A pause and each binding get an entry of their own.
func entriesFor[Settings declared[Settings]](s Declarations, kind Kind, name string, stored *Settings, next Settings) (entries []audit.Entry) {
	old := *cmp.Or(stored, new(Settings))
	var parts []string
	for _, c := range changes.Between(old.Redacted(), next.Redacted()) {
		switch {
		case c.Setting == "name", c.Setting == "bindings", strings.HasSuffix(c.Setting, ".has_secret"), strings.HasSuffix(c.Setting, ".secret_header_names"):
		case stored == nil:
			parts = append(parts, c.Setting+": "+changes.Text(c.To))
		case c.Setting == "paused" && string(c.To) == "true":
			entries = append(entries, s.entry(kind, "pause", name, ""))
		case c.Setting == "paused":
			entries = append(entries, s.entry(kind, "resume", name, ""))
		default:
			parts = append(parts, c.String())
		}
	}
	if stored == nil {
		parts = slices.Insert(parts, 0, "created")
	}
	if parts = append(parts, secretChanges(old.Endpoints(), next.Endpoints())...); len(parts) > 0 {
		entries = append(entries, s.entry(kind, "declare", name, strings.Join(parts, "; ")))
	}
	if topic, isTopic := any(next).(spec.Topic); isTopic {
		before := any(old).(spec.Topic).Bindings
		entries = slices.Concat(entries, s.bindingEntries("unbind", name, before, topic.Bindings), s.bindingEntries("bind", name, topic.Bindings, before))
	}
	return entries
}

// secretChanges says what has happened to each secret, and never what it is.
func secretChanges(old, next spec.Endpoints) (parts []string) {
	from, to := old.Secrets(), next.Secrets()
	all := maps.Clone(from)
	maps.Copy(all, to)
	for _, setting := range slices.Sorted(maps.Keys(all)) {
		switch {
		case secretHash(setting, from[setting]) == secretHash(setting, to[setting]):
		case from[setting] == "":
			parts = append(parts, setting+": set")
		case to[setting] == "":
			parts = append(parts, setting+": removed")
		default:
			parts = append(parts, setting+": new secret")
		}
	}
	for _, parent := range slices.Sorted(maps.Keys(next)) {
		switch was, is := old[parent], next[parent]; {
		case is.PreviousSecret != "" && is.PreviousSecret != was.PreviousSecret:
			parts = append(parts, parent+": also signed with the previous secret")
		case is.PreviousSecret == "" && was.PreviousSecret != "":
			parts = append(parts, parent+": no longer signed with a previous secret")
		}
	}
	return parts
}

// bindingEntries returns an entry for each of the bindings that is not among the others.
func (s Declarations) bindingEntries(verb, topic string, bindings, others []spec.Binding) (entries []audit.Entry) {
	known := map[string]bool{}
	for _, b := range others {
		known[string(encode(&b))] = true
	}
	for _, b := range bindings {
		if text := string(encode(&b)); !known[text] {
			entries = append(entries, s.entry(KindTopic, verb, topic, text).In(b.Queue))
		}
	}
	return entries
}

func (s Declarations) entry(kind Kind, verb, name, detail string) audit.Entry {
	entry := audit.NewEntry(s.store.Now(), s.actor, string(kind)+"."+verb, name, detail)
	if kind == KindProducer {
		return entry
	}
	return entry.In(name)
}
