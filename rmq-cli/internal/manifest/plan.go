package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/reliable-message/rmq/rmq-api/admin"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Current is what the service holds, by name. It has no secrets.
type Current struct {
	HasBroker bool
	Queues    map[string]spec.Queue
	Topics    map[string]spec.Topic
	Producers map[string]spec.Producer
	Roles     map[string]admin.Role
	Tokens    map[string]admin.Token
}

// Action is what a step does.
type Action string

// The actions. Nothing is ever deleted.
const (
	Create    Action = "create"
	Update    Action = "update"
	Unchanged Action = "unchanged"
)

// Step is the plan for one declaration. Exactly one of its pointers is set.
type Step struct {
	Kind    string   `json:"kind"`
	Name    string   `json:"name"`
	Action  Action   `json:"action"`
	Changes []Change `json:"changes,omitempty"`
	// SetsSecret says that the file gives a secret. Nobody can read the stored one, so it is set even if Action is Unchanged.
	SetsSecret bool `json:"sets_secret,omitempty"`

	Queue    *spec.Queue    `json:"-"`
	Topic    *spec.Topic    `json:"-"`
	Producer *spec.Producer `json:"-"`
	Role     *admin.Role    `json:"-"`
	Token    *Token         `json:"-"`
}

// Change is one setting that differs. A side that is not set is nil.
type Change struct {
	Setting string          `json:"setting"`
	From    json.RawMessage `json:"from"`
	To      json.RawMessage `json:"to"`
}

// Plan validates the whole file, and returns its steps with each after those that it refers to.
func (f *File) Plan(current Current) ([]Step, error) {
	p := planner{Current: current, declared: map[[2]string]bool{}}
	plan(&p, "queue", f.Queues, p.queue)
	plan(&p, "topic", f.Topics, p.topic)
	plan(&p, "producer", f.Producers, p.producer)
	plan(&p, "role", f.Roles, p.role)
	plan(&p, "token", f.Tokens, p.token)
	return p.steps, errors.Join(p.faults...)
}

type planner struct {
	Current
	declared map[[2]string]bool // by kind and name
	steps    []Step
	faults   []error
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

func (p *planner) queue(q spec.Queue) (Step, error) {
	old, exists := p.Queues[q.Name]
	stored := old
	stored.Check.Endpoint, stored.Target.Endpoint = withSecret(old.Check.Endpoint), withSecret(old.Target.Endpoint)
	resolved, err := q.Resolve(&stored, p.HasBroker)
	step := compare(q.Name, exists, old, resolved.Redacted())
	step.Queue, step.SetsSecret = &q, q.Check.Secret != "" || q.Target.Secret != ""
	return step, err
}

func (p *planner) topic(t spec.Topic) (Step, error) {
	old, exists := p.Topics[t.Name]
	resolved, err := t.Resolve(&spec.Topic{Check: spec.Check{Endpoint: withSecret(old.Check.Endpoint)}})
	for i, b := range t.Bindings {
		if _, stored := p.Queues[b.Queue]; !stored && !p.declared[[2]string{"queue", b.Queue}] {
			err = cmp.Or(err, spec.Invalid.Fieldf(fmt.Sprintf("bindings[%d].queue", i), "is %q, which is not declared", b.Queue))
		}
	}
	step := compare(t.Name, exists, old, resolved.Redacted())
	step.Topic, step.SetsSecret = &t, t.Check.Secret != ""
	return step, err
}

func (p *planner) producer(producer spec.Producer) (Step, error) {
	old, exists := p.Producers[producer.Name]
	resolved, err := producer.Resolve(&spec.Producer{Check: spec.Check{Endpoint: withSecret(old.Check.Endpoint)}})
	step := compare(producer.Name, exists, old, resolved.Redacted())
	step.Producer, step.SetsSecret = &producer, producer.Check.Secret != ""
	return step, err
}

func (p *planner) role(r admin.Role) (Step, error) {
	old, exists := p.Roles[r.Name]
	step := compare(r.Name, exists, old.Normalized(), r.Normalized())
	r.Version = old.Version
	if step.Role = &r; old.BuiltIn {
		return step, spec.Invalid.Fieldf("name", "is that of a built-in role; choose another")
	}
	return step, r.Validate()
}

func (p *planner) token(t Token) (Step, error) {
	old, exists := p.Tokens[t.Name]
	t.Roles = slices.Compact(slices.Sorted(slices.Values(t.Roles)))
	t.ExpiresAt = cmp.Or(t.ExpiresAt, old.ExpiresAt).Truncate(time.Millisecond).UTC()
	step := compare(t.Name, exists, Token{Name: old.Name, Roles: old.Roles, ExpiresAt: old.ExpiresAt.UTC()}, t)
	step.Token, step.SetsSecret = &t, t.Secret != ""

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

// withSecret puts a stand-in for the stored secret, so that Resolve sees one to keep.
func withSecret(e spec.Endpoint) spec.Endpoint {
	if e.HasSecret {
		e.Secret = "stored"
	}
	return e
}

func compare[T any](name string, exists bool, old, wanted T) Step {
	if !exists {
		return Step{Name: name, Action: Create}
	}
	from, to := map[string]json.RawMessage{}, map[string]json.RawMessage{}
	for i, settings := range []T{old, wanted} {
		encoded, _ := json.Marshal(settings) // only a rate that validation refuses can fail
		flatten("", encoded, []map[string]json.RawMessage{from, to}[i])
	}
	step, all := Step{Name: name, Action: Unchanged}, maps.Clone(from)
	maps.Copy(all, to)
	for _, setting := range slices.Sorted(maps.Keys(all)) {
		if string(from[setting]) != string(to[setting]) {
			step.Action, step.Changes = Update, append(step.Changes, Change{setting, from[setting], to[setting]})
		}
	}
	return step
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
