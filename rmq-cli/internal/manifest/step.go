package manifest

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// Action is what a step does.
type Action string

// The actions.
const (
	Create    Action = "create"
	Update    Action = "update"
	Unchanged Action = "unchanged"
	Remove    Action = "remove"   // a binding that is pruned
	Keep      Action = "keep"     // a binding that only pruning would remove
	Conflict  Action = "conflict" // a declaration that is skipped, because it would undo a change of its secret
)

// Changes reports whether a step with this action has anything to do.
func (a Action) Changes() bool { return a == Create || a == Update || a == Remove }

// Step is the plan for one declaration. Exactly one of its pointers is set.
type Step struct {
	Kind    string   `json:"kind"`
	Name    string   `json:"name"`
	Action  Action   `json:"action"`
	Changes []Change `json:"changes,omitempty"`
	// SetsSecret says that the file gives a secret other than the stored one, and that it is set.
	SetsSecret bool `json:"sets_secret,omitempty"`
	// RestoresSecret says that the user wants the secret set even if it is a retired one.
	RestoresSecret bool `json:"-"`
	// Reason explains a Conflict.
	Reason string `json:"reason,omitempty"`

	Binding  *spec.TopicBinding  `json:"binding,omitempty"`
	Queue    *spec.QueuePatch    `json:"-"`
	Topic    *spec.TopicPatch    `json:"-"`
	Producer *spec.ProducerPatch `json:"-"`
	Role     *admin.Role         `json:"-"`
	Token    *Token              `json:"-"`
}

// Change is one setting that differs. A side that is not set is nil.
type Change struct {
	Setting string          `json:"setting"`
	From    json.RawMessage `json:"from"`
	To      json.RawMessage `json:"to"`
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
