package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// Current is what the service holds, by name. It has no secrets.
type Current struct {
	Me        admin.Identity
	HasBroker bool
	Queues    map[string]spec.Queue
	Topics    map[string]spec.Topic
	Producers map[string]spec.Producer
	Roles     map[string]admin.Role
	Tokens    map[string]admin.Token
	// Bindings are those of the file's [File.Subscribers].
	Bindings []spec.TopicBinding
}

// Plan validates the whole file, and returns its steps with each after those that it refers to.
// With prune, they remove the bindings that the file answers for and does not list.
// A step that has [Step.Secrets] is complete only once each of them is settled.
func (f *File) Plan(current Current, prune bool) ([]Step, error) {
	p := planner{Current: current, prune: prune, declared: map[[2]string]bool{}, types: map[string]spec.TopicType{}, stored: current.bound()}
	p.stale = p.unlisted(f)
	plan(&p, "queue", f.Queues, p.queue)
	plan(&p, "topic", f.Topics, p.topic)
	p.bindings(f)
	plan(&p, "producer", f.Producers, p.producer)
	plan(&p, "role", f.Roles, p.role)
	plan(&p, "token", f.Tokens, p.token)
	return p.steps, errors.Join(p.faults...)
}

type planner struct {
	Current
	prune    bool
	declared map[[2]string]bool        // by kind and name
	types    map[string]spec.TopicType // of the file's topics
	// The bindings by topic: all that are stored, and those of them that pruning removes.
	stored, stale map[string][]spec.Binding
	steps         []Step
	faults        []error
}

func plan[T any](p *planner, kind string, items []Item[T], one func(T) (Step, error)) {
	for _, item := range items {
		step, err := one(item.Value)
		if step.Kind = kind; err == nil && p.declared[[2]string{kind, step.Name}] {
			err = spec.Invalid.Fieldf("name", "is declared twice")
		}
		if err != nil {
			p.faults = append(p.faults, item.fault(kind, step.Name, err))
		}
		p.declared[[2]string{kind, step.Name}] = true
		p.steps = append(p.steps, step)
	}
}

func (p *planner) queue(patch spec.QueuePatch) (Step, error) {
	old, exists := p.Queues[patch.Name]
	old.Check.Endpoint, old.Target.Endpoint = withSecrets(old.Check.Endpoint), withSecrets(old.Target.Endpoint)
	next, err := patch.Apply(ifStored(old, exists), p.HasBroker)
	next.Version = old.Version
	step := compare(patch.Name, exists, old.Redacted(), next.Redacted())
	step.Queue = &patch
	return step, cmp.Or(err, setOrRemove("check", patch.Check.EndpointPatch), setOrRemove("target", patch.Target.EndpointPatch))
}

func (p *planner) topic(patch spec.TopicPatch) (Step, error) {
	old, exists := p.Topics[patch.Name]
	if !exists && patch.Type == "" {
		return Step{Name: patch.Name}, spec.Invalid.Fieldf("type", `is required for a new topic; to subscribe to another team's, use the section "bindings"`)
	}
	old.Check.Endpoint = withSecrets(old.Check.Endpoint)
	// The old bindings may not fit a new type, so they are pruned in the same call.
	retypes := p.prune && exists && patch.Type != "" && patch.Type != old.Type
	if retypes {
		old.Bindings = slices.DeleteFunc(slices.Clone(old.Bindings), func(b spec.Binding) bool { return b.In(p.stale[old.Name]) })
	}
	next, err := patch.Apply(ifStored(old, exists))
	for i, b := range patch.Bindings {
		_, stored := p.Queues[b.Queue]
		err = cmp.Or(err, p.refers(fmt.Sprintf("bindings[%d].queue", i), "queue", b.Queue, stored))
	}
	p.types[patch.Name], next.Version = next.Type, old.Version
	if given := patch.Check; retypes {
		patch = next.Patch()
		given.URL = patch.Check.URL
		patch.Check.EndpointPatch = given.EndpointPatch // without the stand-ins
	}
	next.Bindings = old.Bindings // they have steps of their own
	step := compare(patch.Name, exists, old.Redacted(), next.Redacted())
	step.Topic = &patch
	return step, cmp.Or(old.CheckRetype(patch.Type), err, setOrRemove("check", patch.Check.EndpointPatch))
}

func (p *planner) producer(patch spec.ProducerPatch) (Step, error) {
	old, exists := p.Producers[patch.Name]
	old.Check.Endpoint = withSecrets(old.Check.Endpoint)
	next, err := patch.Apply(ifStored(old, exists))
	next.Version = old.Version
	step := compare(patch.Name, exists, old.Redacted(), next.Redacted())
	step.Producer = &patch
	return step, cmp.Or(err, setOrRemove("check", patch.Check.EndpointPatch))
}

func (p *planner) role(r admin.RolePatch) (Step, error) {
	old, exists := p.Roles[r.Name]
	next := r.Over(old)
	step := compare(r.Name, exists, old.Normalized(), next.Normalized())
	if step.Role = &next; old.BuiltIn {
		return step, spec.Invalid.Fieldf("name", "is that of a built-in role; choose another")
	}
	return step, next.Validate()
}

func (p *planner) token(t Token) (Step, error) {
	old, exists := p.Tokens[t.Name]
	t.Roles, t.Version = slices.Compact(slices.Sorted(slices.Values(orStored(t.Roles, old.Roles)))), old.Version
	t.ExpiresAt = cmp.Or(t.ExpiresAt, old.ExpiresAt).Truncate(time.Millisecond).UTC()
	step := compare(t.Name, exists, Token{Name: old.Name, Roles: old.Roles, ExpiresAt: old.ExpiresAt.UTC()}, t)
	step.Token = &t

	err := spec.ValidateName("name", t.Name)
	if len(t.Roles) == 0 {
		err = cmp.Or(err, spec.Invalid.Fieldf("roles", "must name at least one role"))
	}
	for _, role := range t.Roles {
		if _, stored := p.Roles[role]; !stored && !p.declared[[2]string{"role", role}] {
			err = cmp.Or(err, spec.Invalid.Fieldf("roles", "holds %.120q, which is not a role", role))
		}
	}
	if !t.ExpiresAt.Equal(old.ExpiresAt) && t.ExpiresAt.Before(time.Now()) {
		err = cmp.Or(err, spec.Invalid.Fieldf("expires_at", "must be in the future"))
	}
	if t.Secret != "" {
		err = cmp.Or(err, admin.ValidateSecret("secret", t.Secret, admin.MinSecret))
	}
	return step, err
}

func ifStored[Settings any](old Settings, exists bool) *Settings {
	if !exists {
		return nil
	}
	return &old
}

// orStored returns the stored list if the file names none.
func orStored[T any](named, stored []T) []T {
	if named == nil {
		return stored
	}
	return named
}
