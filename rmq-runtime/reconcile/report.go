package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Finding is what has become of one entry, or one message, in one queue.
type Finding struct {
	Entry      string `json:"entry,omitempty" doc:"The producer's id, or the key."`
	Line       int    `json:"line,omitempty" doc:"Where the list has it."`
	Queue      string `json:"queue,omitempty" doc:"Empty if it has reached no queue of the topic, or one that the caller may not read."`
	Fate       string `json:"fate" enum:"done,on_its_way,dead,discarded,cancelled,unknown,possibly_purged"`
	MessageID  string `json:"message_id,omitempty"`
	Messages   int64  `json:"messages,omitempty" doc:"Set if it stands for several. Their fate is the worst of theirs."`
	Reason     string `json:"reason,omitempty"`
	Unlisted   bool   `json:"unlisted,omitempty" doc:"The period has this message, and the list does not."`
	Difference bool   `json:"difference"`
}

// Tally counts the fates in one queue.
type Tally struct {
	Queue string           `json:"queue" doc:"Empty for a topic's messages that have reached no queue that the caller may read."`
	Total int64            `json:"total"`
	Fates map[string]int64 `json:"fates"`
}

// Conclusion is the summary that ends a reconciliation.
type Conclusion struct {
	OK          bool  `json:"ok" doc:"There is no difference, and retention hides nothing of the period."`
	Differences int64 `json:"differences"`
	// Incomplete is a difference too, although no finding shows it.
	Incomplete bool      `json:"incomplete" doc:"The period starts before kept_from."`
	KeptFrom   time.Time `json:"kept_from,omitzero" doc:"Where retention ends: no message that was created from then on has been purged. Absent if none ever was."`
	From       time.Time `json:"from,omitzero"`
	To         time.Time `json:"to,omitzero" doc:"Absent if there is a list and no period."`
	Accepted   int64     `json:"accepted" doc:"Without a list: the messages that RMQ accepted in the period."`
	Listed     int64     `json:"listed" doc:"The entries of the list, each counted once."`
	Repeated   int64     `json:"repeated" doc:"The lines that repeat an earlier entry."`
	EmptyLines int64     `json:"empty_lines" doc:"Those that were skipped in a list with one column. psql prints a NULL so."`
	Unlisted   int64     `json:"unlisted" doc:"The messages of the period that the list lacks."`
	Column     string    `json:"column,omitempty" doc:"The header of the column that was read."`
	Queues     []Tally   `json:"queues"`
	// DoneOnBroker qualifies the fate done.
	DoneOnBroker []string `json:"done_on_broker,omitempty" doc:"The queues in which done means only that RabbitMQ has taken the message."`
}

// Line is one line of a report in JSON Lines: a finding, or at the end the summary.
type Line struct {
	Finding *Finding    `json:"finding,omitempty"`
	Summary *Conclusion `json:"summary,omitempty"`
}

func (s *Conclusion) count(queue, fate string, messages int64) {
	i, found := slices.BinarySearchFunc(s.Queues, queue, func(t Tally, queue string) int { return cmp.Compare(t.Queue, queue) })
	if !found {
		s.Queues = slices.Insert(s.Queues, i, Tally{Queue: queue, Fates: map[string]int64{}})
	}
	s.Queues[i].Total += messages
	s.Queues[i].Fates[fate] += messages
}

// Verdict says in English why the summary is not OK.
func (s *Conclusion) Verdict() string {
	var parts []string
	if s.Differences == 1 {
		parts = append(parts, "there is 1 difference")
	} else if s.Differences > 1 {
		parts = append(parts, fmt.Sprintf("there are %d differences", s.Differences))
	}
	if s.Incomplete {
		parts = append(parts, "the period starts before the end of retention, so a part of it cannot be checked")
	}
	return strings.Join(parts, ", and ")
}
