package manifest

import (
	"github.com/reliable-message/rmq/rmq-api/shared/changes"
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

// Change is one setting that differs.
type Change = changes.Change

func compare[T any](name string, exists bool, old, wanted T) Step {
	if !exists {
		return Step{Name: name, Action: Create}
	}
	step := Step{Name: name, Action: Unchanged, Changes: changes.Between(old, wanted)}
	if len(step.Changes) > 0 {
		step.Action = Update
	}
	return step
}
