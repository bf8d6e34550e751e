package spec

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

// FieldIfVersion is the field of the Conflict that says that settings have changed since they were read.
const FieldIfVersion = "if_version"

// Version changes with the settings. It leaves out the secrets and the pause, which a declaration keeps unless it names them.
func (q Queue) Version() string {
	q.Paused = nil
	return digest(q.Redacted())
}

// Version changes with the settings, other than the secret.
func (t Topic) Version() string { return digest(t.Redacted()) }

// Version changes with the settings, other than the secret.
func (p Producer) Version() string { return digest(p.Redacted()) }

func digest[Settings Queue | Topic | Producer](settings Settings) string {
	encoded, _ := json.Marshal(settings) // validated settings always encode
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:12])
}
