package dal

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Seal returns proof that RMQ published a copy, given as a consumer would hand it over. Without it, a token that may
// only consume could make up a message for the queue's other consumers.
func (s *Store) Seal(m *spec.Message, amqpMessageID string) string {
	mac := hmac.New(sha256.New, s.sealKey)
	mac.Write(appendFields(newMessage(m, false).Digest, m.ID, amqpMessageID))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// loadSealKey reads the key that all replicas share, which the first one makes. Each row of rmq_meta holds a half.
func (s *Store) loadSealKey(ctx context.Context) error {
	for _, name := range []string{"seal_key_1", "seal_key_2"} {
		var random [8]byte
		rand.Read(random[:])
		_, err := s.db.Exec(ctx, "INSERT INTO rmq_meta (name, value) VALUES (?, ?) ON "+s.db.KeepOnConflict("name"), name, int64(binary.BigEndian.Uint64(random[:])))
		if err != nil {
			return err
		}
		half, err := s.db.Meta(ctx, s.db.Writes, name)
		if err != nil {
			return err
		}
		s.sealKey = binary.BigEndian.AppendUint64(s.sealKey, uint64(half))
	}
	return nil
}
