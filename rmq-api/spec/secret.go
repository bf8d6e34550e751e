package spec

// SecretMatch says how a secret compares with the stored one.
type SecretMatch string

// The values of SecretMatch.
const (
	SecretSame      SecretMatch = "same"
	SecretDifferent SecretMatch = "different"
	SecretNone      SecretMatch = "none"    // no secret is stored
	SecretRetired   SecretMatch = "retired" // it was stored once, and has been replaced or removed
)

// The settings that hold a secret.
const (
	CheckSecret  = "check.secret"
	TargetSecret = "target.secret"
)

// Secrets returns the secrets by setting. One that is not set is empty.
func (q Queue) Secrets() map[string]string {
	return map[string]string{CheckSecret: q.Check.Secret, TargetSecret: q.Target.Secret}
}

// Secrets is [Queue.Secrets] for a topic.
func (t Topic) Secrets() map[string]string { return map[string]string{CheckSecret: t.Check.Secret} }

// Secrets is [Queue.Secrets] for a producer.
func (p Producer) Secrets() map[string]string { return map[string]string{CheckSecret: p.Check.Secret} }
