//go:build vitess

package vitess

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func noVSchema(t *testing.T) (setting string) {
	file := filepath.Join(t.TempDir(), "empty.json")
	require.NoError(t, os.WriteFile(file, []byte("{}"), 0o600))
	return "VSCHEMA=" + file
}

func applyVSchema(t *testing.T, vitess servertest.Vitess) {
	vschema, err := exec.CommandContext(t.Context(), harness.Binary(t, "rmq"), "vschema").Output()
	require.NoError(t, err)
	vitess.Administer("ApplyVSchema", "--vschema", string(vschema), "rmq")
}

func TestUnfitKeyspaceIsRefusedWithTheCure(t *testing.T) {
	vitess := servertest.StartVitess(t, noVSchema(t), "DURABILITY=none")
	system := harness.New(t, harness.Config{DB: vitess.URL, Services: 1})
	service := system.Services[0]
	requireRefusal := func(pattern string) {
		t.Helper()
		logged := len(service.Log())
		service.Launch()
		require.Error(t, service.Wait())
		require.Regexp(t, pattern, service.Log()[logged:])
	}
	requireRefusal(`is sharded, and its VSchema lacks table rmq_.*rmq vschema.*ApplyVSchema`)
	vitess.Administer("ApplyVSchema", "--vschema", `{"sharded": true, "vindexes": {"hash": {"type": "xxhash"}},
		"tables": {"rmq_accepted": {"column_vindexes": [{"column": "destination", "name": "hash"}]}}}`, "rmq")
	requireRefusal(`table rmq_accepted or shards it differently`)
	applyVSchema(t, vitess)
	requireRefusal(`semi-synchronous replication.*SetKeyspaceDurabilityPolicy`)

	vitess.Administer("SetKeyspaceDurabilityPolicy", "--durability-policy", "semi_sync", "rmq")
	for _, shard := range vitess.Shards() {
		vitess.Switch(shard)
	}
	service.Start()
	f := system.Fixture(t)
	f.Await(rmq.Ready, f.Commit(rmq.Message{Queue: f.Declare(rmq.Queue{})}))
}

func TestUnshardedKeyspaceOfFormat1IsUpgradedAndCanBeShardedLater(t *testing.T) {
	vitess := servertest.StartVitess(t, noVSchema(t), "SHARDS=0")
	dump, err := os.ReadFile(filepath.Join(servertest.Root(), "rmq-e2e", "upgrade", "testdata", "1", "mysql-service.sql"))
	require.NoError(t, err)
	db := daltest.Connect(t, vitess.URL+"?multiStatements=true")
	_, err = db.ExecContext(t.Context(), string(dump))
	require.NoError(t, err)
	dead := harness.Column(t, db, "SELECT id FROM rmq_messages WHERE state = 'dead' AND queue <> 'replayed'") // a job is replaying that queue
	require.NotEmpty(t, dead)
	_, err = db.ExecContext(t.Context(), "DELETE FROM rmq_accounts") // so that the fixture's token is the first
	require.NoError(t, err)

	f := harness.Own(t, harness.Config{DB: vitess.URL, Services: 1})
	queue := f.Declare(rmq.Queue{Ordered: true})
	topic := f.DeclareFanout(queue)
	ids := f.CommitMany(10, rmq.Message{Topic: topic, Key: "k"})

	applyVSchema(t, vitess)
	vitess.Reshard("-80", "80-")
	f.RequireState(rmq.Dead, dead...)
	for _, id := range append(ids, f.CommitMany(10, rmq.Message{Topic: topic, Key: "k"})...) {
		d := f.PullExactly(queue, 1)[0]
		require.Equal(t, id, d.OriginID)
		f.Ack(d.ID)
	}
}
