package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Subscribers returns the queues whose bindings the file's bindings section answers for: if it has that section,
// those that it declares or names there.
func (f *File) Subscribers() (queues []string) {
	if !f.hasBindings {
		return nil
	}
	for _, q := range f.Queues {
		queues = append(queues, q.Value.Name)
	}
	for _, b := range f.Bindings {
		queues = append(queues, b.Value.Queue)
	}
	return slices.Compact(slices.Sorted(slices.Values(queues)))
}

// listed returns the file's bindings, from its topics and from its bindings section.
func (f *File) listed() (all []spec.TopicBinding) {
	for _, t := range f.Topics {
		for _, b := range t.Value.Bindings {
			all = append(all, spec.TopicBinding{Topic: t.Value.Name, Binding: b})
		}
	}
	for _, b := range f.Bindings {
		all = append(all, b.Value)
	}
	return all
}

// bound returns the stored bindings that the caller can see, by topic.
func (c Current) bound() map[string][]spec.Binding {
	bound := map[string][]spec.Binding{}
	for name, t := range c.Topics {
		bound[name] = t.Bindings
	}
	for _, b := range c.Bindings {
		if _, seen := c.Topics[b.Topic]; !seen {
			bound[b.Topic] = append(bound[b.Topic], b.Binding)
		}
	}
	return bound
}

// unlisted returns, by topic, the stored bindings that the file answers for and does not list. It answers for the
// topics whose type it gives and for its subscribers, but never for a queue that the caller may not change.
func (p *planner) unlisted(f *File) map[string][]spec.Binding {
	defines, listed, subscribers := map[string]bool{}, map[string][]spec.Binding{}, f.Subscribers()
	for _, t := range f.Topics {
		defines[t.Value.Name] = t.Value.Type != ""
	}
	for _, b := range f.listed() {
		listed[b.Topic] = append(listed[b.Topic], b.Binding)
	}
	unlisted := map[string][]spec.Binding{}
	for topic, bindings := range p.stored {
		for _, b := range bindings {
			_, subscribes := slices.BinarySearch(subscribers, b.Queue)
			if (defines[topic] || subscribes) && p.Me.Grants.Can(spec.WriteQueues, b.Queue) && !slices.ContainsFunc(listed[topic], b.Filter().Selects) {
				unlisted[topic] = append(unlisted[topic], b)
			}
		}
	}
	return unlisted
}

// bindings adds a step for each binding. Those that go come last, so that no message falls between an old key and a new one.
func (p *planner) bindings(f *File) {
	for _, item := range f.Bindings {
		if err := p.checkBinding(item.Value); err != nil {
			p.faults = append(p.faults, item.fault("binding of queue", item.Value.Queue, err))
		}
	}
	planned := map[string][]spec.Binding{}
	for _, b := range f.listed() {
		switch stored := p.stored[b.Topic]; {
		case b.In(planned[b.Topic]):
		case b.In(stored):
			p.steps = append(p.steps, bindingStep(Unchanged, b))
		case slices.ContainsFunc(stored, b.Filter().Selects):
			p.steps = append(p.steps, bindingStep(Update, b))
		default:
			p.steps = append(p.steps, bindingStep(Create, b))
		}
		planned[b.Topic] = append(planned[b.Topic], b.Binding)
	}
	action := Keep
	if p.prune {
		action = Remove
	}
	for _, topic := range slices.Sorted(maps.Keys(p.stale)) {
		for _, b := range p.stale[topic] {
			p.steps = append(p.steps, bindingStep(action, spec.TopicBinding{Topic: topic, Binding: b}))
		}
	}
}

func (p *planner) checkBinding(b spec.TopicBinding) error {
	topicType := cmp.Or(p.types[b.Topic], p.Topics[b.Topic].Type)
	if topicType == "" { // the caller may not see the topic, so the service has the last word
		if topicType = spec.TypeTopic; len(b.Headers) > 0 {
			topicType = spec.TypeHeaders
		}
	}
	_, hasTopic := p.Topics[b.Topic]
	_, hasQueue := p.Queues[b.Queue]
	return cmp.Or(
		spec.ValidateName("topic", b.Topic), b.Validate(topicType),
		p.refers("topic", "topic", b.Topic, hasTopic), p.refers("queue", "queue", b.Queue, hasQueue),
	)
}

// refers refuses a name that is neither stored nor in the file, as far as the caller can see.
func (p *planner) refers(field, kind, name string, stored bool) error {
	if !stored && !p.declared[[2]string{kind, name}] && p.Me.Grants.Sees(name) {
		return spec.Invalid.Fieldf(field, "is %q, which is not declared", name)
	}
	return nil
}

func bindingStep(action Action, b spec.TopicBinding) Step {
	name := b.Topic + " -> " + b.Queue
	if b.Key != "" {
		name += fmt.Sprintf(", key %q", b.Key)
	}
	for _, header := range slices.Sorted(maps.Keys(b.Headers)) {
		name += fmt.Sprintf(", header %s=%q", header, b.Headers[header])
	}
	if b.Match != "" {
		name += ", match " + string(b.Match)
	}
	return Step{Kind: "binding", Name: name, Action: action, Binding: &b}
}
