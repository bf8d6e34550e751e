// Package lists finds and counts messages for operators. A list has no index of its own. It merges the runs of
// the index by group, in which each group's messages lie in order of creation, with the few messages in tables.NewWork.
package lists

import (
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

// Store only reads, and is safe for concurrent use.
type Store struct{ db *database.DB }

// Of returns the lists of a store's messages.
func Of(store *dal.Store) Store { return Store{store.DB()} }
