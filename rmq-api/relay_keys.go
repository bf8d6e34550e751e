package rmq

import (
	"context"
	"hash/maphash"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/internal/ascii"
)

// rowKey is a key with its destination. Rows that share one are forwarded in their order, unless the key is empty.
type rowKey struct{ queue, topic, key string }

// keySet holds the hashes of keys. A collision only makes a row wait.
type keySet map[uint64]struct{}

func (s keySet) add(row *outboxRow) {
	if row.key.key != "" {
		s[row.forms[0]], s[row.forms[1]] = struct{}{}, struct{}{}
	}
}

func (s keySet) has(row *outboxRow) bool {
	_, first := s[row.forms[0]]
	_, second := s[row.forms[1]]
	return row.key.key != "" && (first || second)
}

// blocks reports whether a row must wait for one of these keys. A delayed row need not: no ordered queue takes it.
func (s keySet) blocks(row *outboxRow) bool { return s.has(row) && !row.isDelayed() }

// idSet holds the hashes of ids. All that are not ASCII count as one, because their bytes depend on who wrote the row.
type idSet map[uint64]struct{}

func hashID(id string) uint64 {
	if !ascii.Is(id) {
		return 0
	}
	return maphash.String(keySeed, id)
}

func (s idSet) addIfDelayed(row *outboxRow) {
	if row.isDelayed() {
		s[hashID(row.message.ID)] = struct{}{}
	}
}

func (s idSet) mayHave(id string) bool {
	_, found := s[hashID(id)]
	return found
}

var keySeed = maphash.MakeSeed()

// hashKeys gives each row the forms of its key. In a PostgreSQL database that is not UTF8, one key can be stored
// as UTF-8 and in the database's encoding, so a row that may have the latter also counts under its conversion.
func (d database) hashKeys(ctx context.Context, rows []*outboxRow) error {
	converted := map[rowKey]uint64{}
	for _, row := range rows {
		k := row.key
		row.forms[0] = maphash.Comparable(keySeed, k)
		row.forms[1] = row.forms[0]
		if d.server == "" || row.mark == markUTF8 || k.key == "" || ascii.Is(k.queue+k.topic+k.key) {
			continue
		}
		if _, known := converted[k]; !known {
			text, err := d.toUTF8(ctx, k.queue+"\n"+k.topic+"\n"+k.key)
			if converted[k] = row.forms[0]; err == nil {
				parts := strings.SplitN(text, "\n", 3)
				converted[k] = maphash.Comparable(keySeed, rowKey{parts[0], parts[1], parts[2]})
			} else if !isUntranslatable(err) {
				return err
			}
		}
		row.forms[1] = converted[k]
	}
	return nil
}
