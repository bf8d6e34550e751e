package manifest

import (
	"fmt"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Secret is one that a step would set.
type Secret struct {
	Setting string
	Value   *string
}

// ID names a step's subject, as in "token/accounts".
func (s *Step) ID() string { return s.Kind + "/" + s.Name }

// Secrets returns those that the file gives for this step.
func (s *Step) Secrets() []Secret {
	var all []Secret
	switch {
	case s.Queue != nil:
		all = []Secret{{spec.CheckSecret, &s.Queue.Check.Secret}, {spec.TargetSecret, &s.Queue.Target.Secret}}
	case s.Topic != nil:
		all = []Secret{{spec.CheckSecret, &s.Topic.Check.Secret}}
	case s.Producer != nil:
		all = []Secret{{spec.CheckSecret, &s.Producer.Check.Secret}}
	case s.Token != nil:
		all = []Secret{{"secret", &s.Token.Secret}}
	}
	return slices.DeleteFunc(all, func(secret Secret) bool { return *secret.Value == "" })
}

// Settle completes a step, given how one of its secrets compares with the stored one. The service does not remember
// every secret that was replaced, so the file's takes a stored one's place only if the user says so.
func (s *Step) Settle(secret Secret, match spec.SecretMatch, replace bool) {
	switch {
	case s.Action == Conflict:
	case match == spec.SecretSame:
		*secret.Value = "" // or it would undo a change that is made between now and the step
	case match == spec.SecretNone || replace:
		if s.SetsSecret, s.RestoresSecret = true, replace; s.Action == Unchanged {
			s.Action = Update
		}
	case match == spec.SecretRetired:
		s.refuse(fmt.Sprintf("the file's %s was replaced or removed, perhaps after a leak", secret.Setting))
	default:
		s.refuse(fmt.Sprintf("the stored %s is not the file's, and may have replaced it", secret.Setting))
	}
}

func (s *Step) refuse(reason string) {
	s.Action, s.Reason, s.Changes, s.SetsSecret = Conflict, reason, nil, false
}

// withSecret puts a stand-in for the stored secret, so that a patch sees one to keep.
func withSecret(e spec.Endpoint) spec.Endpoint {
	if e.HasSecret {
		e.Secret = "stored"
	}
	return e
}

func setOrRemove(parent string, e spec.EndpointPatch) error {
	if e.Secret != "" && e.RemoveSecret {
		return spec.Invalid.Fieldf(parent+".remove_secret", "cannot go with a secret")
	}
	return nil
}
