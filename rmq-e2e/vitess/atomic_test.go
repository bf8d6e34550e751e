//go:build vitess

package vitess

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// spanning is a call that writes to both shards.
type spanning struct {
	call func() error
	// parts says of each part of the commit whether it has happened.
	parts func() []bool
	// during, if set, checks what callers see while one shard waits in its commit.
	during func()
}

func topicWithDeliveries(c cluster, first, second string) spanning {
	queues := []string{c.pullQueue(), c.pullQueue()}
	topic := c.DeclareFanout(queues...)
	var id string
	for id == "" || c.shardOf(id) != first || c.shardOf(dal.DeliveryID(id, queues[0])) != first || c.shardOf(dal.DeliveryID(id, queues[1])) != second {
		id = rmq.NewID()
	}
	return spanning{
		call: func() error { return c.trySend(rmq.Message{ID: id, Topic: topic}) },
		during: func() {
			deliveries, err := c.once.Deliveries(c.Context(), id)
			require.True(c, err != nil || len(deliveries) != 1, "a delivery that does not show yet would seem purged")
		},
		parts: func() []bool {
			return slice.Map([]string{id, dal.DeliveryID(id, queues[0]), dal.DeliveryID(id, queues[1])}, func(id string) bool { return len(c.States(id)) > 0 })
		},
	}
}

func keyChain(c cluster, first, second string) spanning {
	queue := c.Declare(rmq.Queue{Target: harness.PullTarget, Ordered: true})
	head, next := c.Send(rmq.Message{ID: c.idOn(first), Queue: queue, Key: "k"}), c.Send(rmq.Message{ID: c.idOn(second), Queue: queue, Key: "k"})
	return spanning{
		call: func() error {
			_, err := c.once.Batch(c.Context(), rmq.AckOp(head))
			return err
		},
		parts: func() []bool {
			goesOut := c.PullExactly(queue, 1)[0].ID
			return []bool{c.State(head) == rmq.Done, goesOut == next}
		},
	}
}

func changeOfSettings(c cluster, first, second string) spanning {
	queue := c.pullQueue()
	refuses := func(shard string) bool {
		_, err := c.Client.Send(c.Context(), harness.WithBody(rmq.Message{ID: c.idOn(shard), Queue: queue}))
		require.True(c, err == nil || errors.Is(err, rmq.ErrNotFound), err)
		return err != nil
	}
	return spanning{
		call: func() error {
			_, err := c.Admin.DeleteQueue(c.Context(), &rmqpb.NameRequest{Token: c.Token, Name: queue})
			return err
		},
		parts: func() []bool {
			revisions := harness.Column(c, c.gate, "SELECT value FROM rmq_fences WHERE name = 'settings_revision'")
			require.Len(c, slices.Compact(revisions), 1)
			return []bool{refuses(first), refuses(second), c.isAudited("queue.delete", queue)}
		},
	}
}

func auditedDiscard(c cluster, _, second string) spanning {
	id := c.Send(rmq.Message{ID: c.idOn(second), Queue: c.pullQueue()})
	return spanning{
		call: func() error {
			_, err := c.Admin.ActOnMessage(c.Context(), &adminpb.ActionRequest{Token: c.Token, MessageId: id, Action: "discard"})
			return err
		},
		parts: func() []bool { return []bool{c.State(id) == rmq.Discarded, c.isAudited("message.discard", id)} },
	}
}

func (c cluster) isAudited(action, target string) bool {
	return len(harness.Must(c, c.Admin.ListAudit, &adminpb.AuditRequest{Token: c.Token, Action: action, Target: target}).Items) > 0
}

// stopAtCommit has a shard wait inside its own commit of an atomic transaction, whether it manages that or only takes part.
func (c cluster) stopAtCommit(shard string) (awaitStop func()) {
	db := c.direct(shard)
	conn, err := db.Conn(c.Context())
	require.NoError(c, err)
	c.Cleanup(func() { _ = conn.Close() }) // its server has crashed by then
	const wait = " FOR EACH ROW DO GET_LOCK('commit', 600), RELEASE_LOCK('commit')"
	execute(c, conn, "SET sql_log_bin = 0",
		"CREATE TRIGGER IF NOT EXISTS _vt.manager BEFORE UPDATE ON _vt.dt_state"+wait,
		"CREATE TRIGGER IF NOT EXISTS _vt.participant BEFORE DELETE ON _vt.redo_state"+wait,
		"DO GET_LOCK('commit', 600)")
	return func() {
		c.Until("the shard is in its commit", func() bool {
			return len(harness.Column(c, db, "SELECT id FROM information_schema.processlist WHERE state = 'User lock'")) > 0
		})
	}
}

// content changes whenever a shard commits something of the calls above.
func (c cluster) content(shard string) []string {
	return harness.Column(c, c.direct(shard), `SELECT id FROM rmq_records UNION ALL SELECT CONCAT(id, version) FROM rmq_work
		UNION ALL SELECT id FROM rmq_audit UNION ALL SELECT MAX(value) FROM rmq_fences WHERE name = 'settings_revision'`)
}

func TestCommitIsWholeOrNothingWhenAShardCrashesInIt(t *testing.T) {
	shared := start(t, harness.Config{Services: 1})
	shards := shared.vitess.Shards()
	for name, prepare := range map[string]func(c cluster, first, second string) spanning{
		"topic": topicWithDeliveries, "key chain": keyChain, "settings": changeOfSettings, "audit": auditedDiscard,
	} {
		t.Run(name, func(t *testing.T) {
			c, partial := shared.in(t), 0
			// The shard that manages the commit goes first. So one crash comes before the decision, and another after it.
			for try := 0; try < 2 || partial == 0; try++ {
				require.Less(t, try, 8, "no crash has left a partial commit")
				victim := shards[try%2]
				s, survivor := prepare(c, shards[0], shards[1]), c.other(victim)
				before, awaitStop, result := c.content(survivor), c.stopAtCommit(victim), make(chan error, 1)
				go func() { result <- s.call() }()
				awaitStop()
				committed := !slices.Equal(before, c.content(survivor))
				if s.during != nil {
					s.during()
				}
				c.crash(victim)
				require.Error(t, harness.Receive(t, result), "a part is not stored")
				c.mend()

				parts := s.parts()
				require.Equal(t, slices.Repeat([]bool{committed}, len(parts)), parts, "after a crash of %s", victim)
				if committed {
					partial++
				}
			}
		})
	}
}

func TestShardThatHasLostAPreparedCommitStaysDownUntilItHasIt(t *testing.T) {
	c := start(t, harness.Config{Services: 1})
	shards := c.vitess.Shards()
	s, awaitStop, result := auditedDiscard(c, shards[0], shards[1]), c.stopAtCommit(shards[0]), make(chan error, 1)
	go func() { result <- s.call() }()
	awaitStop()
	c.crash(shards[0])
	require.Error(t, harness.Receive(t, result))
	c.awaitShard(shards[0], false)

	// A tablet that starts on a read-only MySQL fails to restore the commit, and serves all the same.
	primary, _ := c.vitess.Tablets(shards[0])
	primary.Server.Start()
	c.vitess.Administer("PlannedReparentShard", "--new-primary", strings.Replace(primary.Server.Name(), "vttablet", "zone", 1), "rmq/"+shards[0])
	c.Until("the service tells the cure", func() bool { return strings.Contains(c.Logs(), "restart the shard's primary vttablet") })
	require.Empty(t, harness.Column(t, c.gate, "SELECT id FROM rmq_audit WHERE action = 'message.discard'"))
	require.ErrorContains(t, c.trySend(rmq.Message{ID: c.idOn(shards[0]), Queue: "any"}), "is down")

	primary.Server.Kill()
	c.mend()
	require.Equal(t, []bool{true, true}, s.parts())
}
