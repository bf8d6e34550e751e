package manifest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Secret is one that a step would set.
type Secret struct {
	Setting, Value string
	// omit takes it out of the step.
	omit func()
}

// ID names a step's subject, as in "token/accounts".
func (s *Step) ID() string { return s.Kind + "/" + s.Name }

// Secrets returns those that the file gives for this step.
func (s *Step) Secrets() []Secret {
	var all []Secret
	switch {
	case s.Queue != nil:
		all = append(s.secretsOf("check", &s.Queue.Check.EndpointPatch), s.secretsOf("target", &s.Queue.Target.EndpointPatch)...)
	case s.Topic != nil:
		all = s.secretsOf("check", &s.Topic.Check.EndpointPatch)
	case s.Producer != nil:
		all = s.secretsOf("check", &s.Producer.Check.EndpointPatch)
	case s.Token != nil:
		all = []Secret{{"secret", s.Token.Secret, func() { s.Token.Secret = "" }}}
	}
	return slices.DeleteFunc(all, func(secret Secret) bool { return secret.Value == "" })
}

func (s *Step) secretsOf(parent string, e *spec.EndpointPatch) []Secret {
	secrets := []Secret{{parent + ".secret", e.Secret, func() { e.Secret = "" }}}
	moves := slices.ContainsFunc(s.Changes, func(c Change) bool { return c.Setting == parent+".url" })
	for _, name := range slices.Sorted(maps.Keys(e.SecretHeaders)) {
		secrets = append(secrets, Secret{spec.HeaderSetting(parent, name), e.SecretHeaders[name], func() {
			if !moves { // a new URL needs its headers again
				delete(e.SecretHeaders, name)
			}
		}})
	}
	return secrets
}

// Settle completes a step, given how one of its secrets compares with the stored one. The service does not remember
// every secret that was replaced, so the file's takes a stored one's place only if the user says so.
func (s *Step) Settle(secret Secret, match spec.SecretMatch, replace bool) {
	switch {
	case s.Action == Conflict:
	case match == spec.SecretSame:
		secret.omit() // or it would undo a change that is made between now and the step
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

// withSecrets puts stand-ins for the stored secrets, so that a patch sees what there is to keep.
func withSecrets(e spec.Endpoint) spec.Endpoint {
	if e.HasSecret {
		e.Secret = "stored"
	}
	e.SecretHeaders = spec.SecretHeaders{}
	for _, name := range e.SecretHeaderNames {
		e.SecretHeaders[name] = "stored"
	}
	return e
}

func setOrRemove(parent string, e spec.EndpointPatch) error {
	if e.Secret != "" && e.RemoveSecret {
		return spec.Invalid.Fieldf(parent+".remove_secret", "cannot go with a secret")
	}
	return nil
}
