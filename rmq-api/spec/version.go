package spec

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"strings"
)

// A version is drawn at random whenever settings change, so it changes with a secret and tells nothing about it.

// FieldIfVersion is the field of the Conflict that says that settings have changed since they were read.
const FieldIfVersion = "if_version"

// pausedMark ends the version of a paused queue. A pause thus conflicts only with a replacement that names it.
const pausedMark = "-paused"

// SetPaused stops or resumes deliveries, and marks the version to match.
func (q *Queue) SetPaused(paused bool) {
	q.Paused, q.Version = &paused, strings.TrimSuffix(q.Version, pausedMark)
	if paused {
		q.Version += pausedMark
	}
}

// stamp gives resolved settings their version, and refuses them if they were made from another than the stored one.
func (q *Queue) stamp(stored *Queue, p QueuePatch) error {
	old, paused := *cmp.Or(stored, &Queue{}), q.IsPaused()
	ifVersion, wasPaused := p.IfVersion, old.IsPaused()
	if p.Paused == nil && ifVersion != nil {
		read := Queue{Version: *ifVersion}
		read.SetPaused(wasPaused)
		ifVersion = &read.Version
	}
	q.Paused, q.Version = old.Paused, old.Version
	changed := !sameSettings(*q, old)
	q.Version = nextVersion(old.Version, changed)
	q.SetPaused(paused)
	return checkVersion(ifVersion, old.Version, changed || paused != wasPaused)
}

func (t *Topic) stamp(stored *Topic, ifVersion *string) error {
	old := *cmp.Or(stored, &Topic{})
	t.Version = old.Version
	changed := !sameSettings(*t, old)
	t.Version = nextVersion(old.Version, changed)
	return checkVersion(ifVersion, old.Version, changed)
}

func (p *Producer) stamp(stored *Producer, ifVersion *string) error {
	old := *cmp.Or(stored, &Producer{})
	p.Version = old.Version
	changed := !sameSettings(*p, old)
	p.Version = nextVersion(old.Version, changed)
	return checkVersion(ifVersion, old.Version, changed)
}

func nextVersion(stored string, changed bool) string {
	if changed {
		return strings.ToLower(rand.Text())
	}
	return stored
}

// checkVersion lets an old version pass if nothing changes, so that a call whose reply was lost can be repeated.
func checkVersion(ifVersion *string, stored string, changed bool) error {
	if ifVersion == nil || *ifVersion == stored || (!changed && strings.TrimSuffix(*ifVersion, pausedMark) != "") {
		return nil
	}
	return &Error{Code: Conflict, Field: FieldIfVersion, Message: "the settings have changed since they were read"}
}

func sameSettings[Settings Queue | Topic | Producer](a, b Settings) bool {
	first, _ := json.Marshal(a) // only a rate that validation refuses can fail
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}
