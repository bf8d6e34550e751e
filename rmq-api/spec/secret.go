package spec

// SecretMatch says how a secret compares with the stored one.
type SecretMatch string

// The values of SecretMatch.
const (
	SecretSame      SecretMatch = "same"
	SecretDifferent SecretMatch = "different"
	SecretNone      SecretMatch = "none"    // no secret is stored
	SecretRevoked   SecretMatch = "revoked" // a token of this name has been deleted
)

// The settings that hold a secret.
const (
	CheckSecret  = "check.secret"
	TargetSecret = "target.secret"
)
