//go:build vitess

package vitess

import (
	"database/sql"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// cluster is RMQ on a Vitess of its own.
type cluster struct {
	*harness.Fixture
	vitess servertest.Vitess
	gate   *sql.DB
	// once repeats no call.
	once *rmq.Client
}

func start(t *testing.T, config harness.Config) cluster {
	vitess := servertest.StartVitess(t)
	config.DB = vitess.URL
	f := harness.Own(t, config)
	return cluster{f, vitess, daltest.Connect(t, vitess.URL), f.ClientWith(func(c *rmq.Config) { c.RetryFor = time.Nanosecond })}
}

// in returns the same cluster for a subtest.
func (c cluster) in(t *testing.T) cluster {
	c.Fixture = c.System.Fixture(t)
	return c
}

// shardOf asks vtgate.
func (c cluster) shardOf(id string) string {
	return harness.Column(c, c.gate, "SELECT shard FROM rmq_hash WHERE id = '"+id+"'")[0]
}

// idOn returns a new id that lies on a shard.
func (c cluster) idOn(shard string) string {
	for {
		if id := rmq.NewID(); c.shardOf(id) == shard {
			return id
		}
	}
}

// keyOn returns a new key whose chain lies on a shard.
func (c cluster) keyOn(shard, queue string) string {
	for {
		if key := rmq.NewID(); c.shardOf(dal.DeliveryID(queue, key)) == shard { // both ids are the same hash of two strings
			return key
		}
	}
}

func (c cluster) other(shard string) string {
	shards := c.vitess.Shards()
	return map[string]string{shards[0]: shards[1], shards[1]: shards[0]}[shard]
}

// direct connects to the MySQL of a shard's primary. It has no idle connections, because that restarts.
func (c cluster) direct(shard string) *sql.DB {
	primary, _ := c.vitess.Tablets(shard)
	db := daltest.Connect(c, primary.MySQL.URL)
	db.SetMaxIdleConns(0)
	return db
}

func (c cluster) crash(shard string) {
	primary, _ := c.vitess.Tablets(shard)
	primary.Server.Freeze() // so that it cannot tidy up
	primary.MySQL.Kill()
	primary.Server.Kill()
}

// awaitShard waits until every replica has found a shard up or down.
func (c cluster) awaitShard(shard string, up bool) {
	sample := `rmq_shard_up{shard="` + shard + `"} ` + map[bool]string{false: "0", true: "1"}[up]
	for _, service := range c.Services {
		c.Until(sample, func() bool {
			_, metrics := service.Get("/metrics")
			return strings.Contains(metrics, sample)
		})
	}
}

// mend returns once Vitess has resolved every commit, and RMQ writes to all shards.
func (c cluster) mend() {
	c.vitess.Mend()
	for _, shard := range c.vitess.Shards() {
		db := c.direct(shard)
		c.Until("no commit is open on "+shard, func() bool {
			return len(harness.Column(c, db, "SELECT dtid FROM _vt.dt_state UNION ALL SELECT dtid FROM _vt.redo_state")) == 0
		})
		c.awaitShard(shard, true)
	}
}

func (c cluster) trySend(m rmq.Message) error {
	_, err := c.once.Send(c.Context(), harness.WithBody(m))
	return err
}

func (c cluster) pullQueue() string { return c.Declare(rmq.Queue{Target: harness.PullTarget}) }

func execute(t testing.TB, conn *sql.Conn, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		_, err := conn.ExecContext(t.Context(), statement)
		require.NoError(t, err)
	}
}
