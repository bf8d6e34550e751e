package admin_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/reconcile"
)

// reconciled returns each finding as "entry queue fate", sorted, with a star if it is unlisted.
func reconciled(f *harness.Fixture, token string, r reconcile.Request, list ...string) (findings []string, summary reconcile.Conclusion) {
	f.Helper()
	run := reconcile.Reconciliation{Request: r, Service: f.Admin, Token: token, List: strings.NewReader(strings.Join(list, "\n")), MaxEntries: 10_000}
	summary, err := run.Run(f.Context(), func(found reconcile.Finding) error {
		findings = append(findings, found.Entry+" "+found.Queue+" "+found.Fate+map[bool]string{true: " *"}[found.Unlisted])
		return nil
	})
	require.NoError(f, err)
	slices.Sort(findings)
	return findings, summary
}

func purgeUntilGone(f *harness.Fixture, id string) {
	f.Until("the message is purged", func() bool {
		harness.Must(f, f.Schedule.Purge, sweep())
		return len(f.States(id)) == 0
	})
}

func TestReconciliationFindsEachPlantedDifference(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		began := time.Now().Add(-time.Second)
		credits, mail := f.Declare(rmq.Queue{Name: "credits"}), f.Declare(rmq.Queue{Name: "mail"})
		topic := f.DeclareTopic(harness.Fanout("orders", credits, mail))
		message := func(id string) rmq.Message { return rmq.Message{ID: id, Key: "key-" + id, Topic: topic} }
		pay := func(id string) (inCredits string) {
			deliveries := f.Deliveries(f.Commit(message(id)))
			f.Ack(deliveries[mail])
			return deliveries[credits]
		}
		f.Ack(pay("fine"))
		byIDs := reconcile.Request{Topic: topic, ListOf: admin.ListOfIDs, From: began}
		for _, r := range []reconcile.Request{byIDs, {Topic: topic}, {Queue: credits}} {
			findings, summary := reconciled(f, root, r, "fine", "fine")
			require.Empty(t, findings)
			require.True(t, summary.OK)
		}

		pay("dead")
		f.FailNext(credits, "the account is closed")
		pay("waiting")
		f.Operate("discard", pay("discarded"))
		f.Batch(rmq.CancelOp(f.Prepare(message("cancelled"))), rmq.CancelOp(f.Prepare(message("rolled-back"))))
		f.Prepare(message("undecided"))
		f.Ack(pay("phantom"))
		lost := pay("lost")
		f.Ack(lost)
		f.Tables(t).LoseMessage(lost)
		retried := message("first-try")
		retried.Key = "key-fine"
		f.Batch(rmq.CancelOp(f.Prepare(retried)))

		list := strings.Fields("fine dead waiting discarded cancelled undecided lost never-sent")
		findings, summary := reconciled(f, root, byIDs, list...)
		require.Equal(t, []string{
			"cancelled  cancelled", "dead credits dead", "discarded credits discarded", "lost credits unknown", "never-sent  unknown",
			"phantom credits done *", "phantom mail done *", "undecided  on_its_way", "waiting credits on_its_way",
		}, findings)
		require.Equal(t, []int64{9, 8, 1}, []int64{summary.Differences, summary.Listed, summary.Unlisted})
		require.False(t, summary.OK)

		inCredits := []string{
			"cancelled credits cancelled", "dead credits dead", "discarded credits discarded", "lost credits unknown", "never-sent credits unknown",
			"phantom credits done *", "undecided credits on_its_way", "waiting credits on_its_way",
		}
		findings, _ = reconciled(f, root, reconcile.Request{Queue: credits, ListOf: admin.ListOfIDs, From: began}, list...)
		require.Equal(t, inCredits, findings)
		key := func(id string) string { return "key-" + id }
		findings, _ = reconciled(f, root, reconcile.Request{Queue: credits, ListOf: admin.ListOfKeys, From: began}, slice.Map(list, key)...)
		require.Equal(t, slice.Map(inCredits, key), findings)
		findings, _ = reconciled(f, root, reconcile.Request{Topic: topic, ListOf: admin.ListOfKeys, All: true}, "key-fine")
		require.Equal(t, []string{"key-fine credits done", "key-fine mail done"}, findings)

		f.Until("the count of accepted messages is stored", func() bool {
			findings, summary = reconciled(f, root, reconcile.Request{Queue: credits, Accept: []string{admin.FateOnItsWay}})
			return summary.Accepted == 6
		})
		require.Equal(t, []string{" credits unknown", "dead credits dead", "discarded credits discarded"}, findings)
		require.Equal(t, []reconcile.Tally{{Queue: credits, Total: 6, Fates: map[string]int64{
			admin.FateDone: 2, admin.FateDead: 1, admin.FateDiscarded: 1, admin.FateOnItsWay: 1, admin.FateUnknown: 1,
		}}}, summary.Queues)

		f.Tables(t).LoseMessage("rolled-back")
		f.Until("the loss shows in the topic's balance", func() bool {
			findings, summary = reconciled(f, root, reconcile.Request{Topic: topic})
			return summary.Accepted == 10
		})
		require.Contains(t, findings, "  unknown")

		partial := f.NewToken("mail-team", f.NewRole([]string{topic, mail}, spec.Read))
		findings, _ = reconciled(f, partial, reconcile.Request{Topic: topic, ListOf: admin.ListOfIDs}, "fine")
		require.Equal(t, []string{"fine  unknown"}, findings, "a queue that cannot be seen is neither named nor fine")

		f.DeclareTopic(harness.Fanout(topic, f.Declare(rmq.Queue{Name: "unbound-then"})))
		findings, _ = reconciled(f, root, reconcile.Request{Topic: topic, ListOf: admin.ListOfIDs}, "fine")
		require.Equal(t, []string{"fine unbound-then unknown"}, findings)
	})
}

func TestReconciliationSaysWhereRetentionEnds(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		began := time.Now().Add(-time.Second)
		brief, long := f.Declare(rmq.Queue{Name: "brief", Retention: rmq.Duration(time.Millisecond)}), f.Declare(rmq.Queue{Name: "long"})
		topic := f.DeclareFanout(brief, long)
		old := f.Deliveries(f.Send(rmq.Message{ID: "old", Topic: topic}))
		f.Ack(old[brief], old[long])
		purgeUntilGone(f, old[brief])
		f.Declare(rmq.Queue{Name: brief, Retention: rmq.Duration(1000 * time.Hour)}) // the settings no longer tell
		f.Ack(f.Send(rmq.Message{ID: "new", Queue: brief}))

		findings, summary := reconciled(f, root, reconcile.Request{Queue: brief, ListOf: admin.ListOfIDs}, "old", "new", "other")
		require.Equal(t, []string{"old brief possibly_purged", "other brief possibly_purged"}, findings)
		require.WithinRange(t, summary.KeptFrom, began, time.Now())
		findings, _ = reconciled(f, root, reconcile.Request{Queue: brief, ListOf: admin.ListOfIDs, From: summary.KeptFrom}, "new", "other")
		require.Equal(t, []string{"other brief unknown"}, findings)

		for _, r := range []reconcile.Request{{Queue: brief}, {Queue: brief, ListOf: admin.ListOfIDs}, {Topic: topic}} {
			if r.ListOf == "" {
				_, summary = reconciled(f, root, r)
				require.True(t, summary.OK, "by default, the balance is of what is stored")
			}
			r.From = began
			_, summary = reconciled(f, root, r, "new")
			require.True(t, summary.Incomplete)
			require.False(t, summary.OK)
		}
		_, summary = reconciled(f, root, reconcile.Request{Queue: long, From: began})
		require.True(t, summary.OK)
	})
}

func TestABalanceMissesNoMessageThatMovesMeanwhile(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		const count = 2500 // over several pages, with many in each millisecond
		queue := f.Declare(rmq.Queue{})
		var ids []string
		for range count / 500 {
			ids = append(ids, f.SendMany(500, rmq.Message{Queue: queue, Key: "shared"})...)
		}
		moving := slices.Collect(slices.Chunk(ids, 500))
		run := reconcile.Reconciliation{Request: reconcile.Request{Queue: queue, All: true}, Service: f.Admin, Token: root, Progress: func(int) {
			if last := len(moving) - 1; last > 0 { // the first ones stay on their way
				f.Ack(moving[last]...)
				moving = moving[:last]
			}
		}}
		var seen []string
		summary, err := run.Run(t.Context(), func(found reconcile.Finding) error { seen = append(seen, found.Entry); return nil })
		require.NoError(t, err)
		require.Equal(t, slices.Sorted(slices.Values(ids)), slices.Sorted(slices.Values(seen)))
		require.EqualValues(t, count, summary.Accepted)

		_, summary = reconciled(f, root, reconcile.Request{Queue: queue, ListOf: admin.ListOfIDs, To: time.Now(), Accept: []string{admin.FateOnItsWay}}, ids[1:]...)
		require.Equal(t, fmt.Sprint(count-1, 1, 1), fmt.Sprint(summary.Listed, summary.Unlisted, summary.Differences))
		findings, _ := reconciled(f, root, reconcile.Request{Queue: queue, ListOf: admin.ListOfKeys}, "shared")
		require.Equal(t, []string{"shared " + queue + " on_its_way"}, findings)
	})
}
