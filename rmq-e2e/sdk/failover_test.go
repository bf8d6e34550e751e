package sdk_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// Each helper has a pool of its own, full of connections to the standby, when the address moves back to the primary.
func TestHelpersLeaveAStandbyAndDecideNothingOnIt(t *testing.T) {
	t.Parallel()
	for kind, variants := range map[daltest.Kind][]variant{daltest.Postgres: postgresVariants, daltest.MySQL: {onMySQL}} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			f, pair := shared(t), servertest.StartPair(t, kind)
			for _, v := range variants {
				primary := emptyApp(f, v, daltest.URLOn(t, pair.Primary.URL))
				primary.queue = primary.Declare(rmq.Queue{Target: harness.PullTarget})
				primary.exec("CREATE TABLE payments (id BIGINT, amount BIGINT)")
				primary.exec("CREATE TABLE credits (id BIGINT, amount BIGINT)")
				primary.barrier(f.Client, rmq.BarrierConfig{})
				primary.inbox(rmq.InboxConfig{})
				primary.outbox(f.Client)
				primary.exec("INSERT INTO rmq_outbox_lease VALUES (1, '', 1)")
				limited := primary.url
				if kind == daltest.MySQL { // the first account can write to a replica
					limited = newUser(t, primary.url, "GRANT ALL ON {db}.* TO {user}")
				}
				pair.CatchUp()

				address := servertest.NewAddress(t, pair.Standby.URL)
				on := func(url string) *app { return primary.as(servertest.WithHosts(t, url, address.URL)) }
				relay, checked := on(primary.url).outbox(f.Client), on(primary.url).barrier(f.Client, rmq.BarrierConfig{CheckTimeout: time.Second})
				barrier, outbox, inbox := on(limited).barrier(f.Client, rmq.BarrierConfig{}), on(limited).outbox(nil), on(limited).inbox(rmq.InboxConfig{})
				stop := f.Background(relay.Relay)
				f.Until("the relay says why it is not ready", func() bool { return says(relay.Ready(t.Context()), "read-only") })
				require.Equal(t, http.StatusServiceUnavailable, checked.answer(primary.checkBack(checked.name, "asked", secret, time.Now())).Code)
				require.Zero(t, on(primary.url).count("rmq_barrier"))

				address.MoveTo(pair.Primary.URL)
				var ids []string
				for payment, through := range []transactor{barrier, outbox} {
					_, err := primary.pay(through, payment, commit)
					require.Regexp(t, "read-only", err)
					ids = append(ids, primary.mustPay(through, payment))
				}
				f.Await(rmq.Ready, ids...)
				require.NoError(t, inbox.Handler(credit)(t.Context(), &rmq.Delivery{ID: "one", Body: []byte("1, 0")}))
				require.Equal(t, 1, primary.count("credits"))
				f.Until("the check-back is answered", func() bool {
					return checked.answer(primary.checkBack(checked.name, "asked", secret, time.Now())).Body.String() == no
				})
				stop()
			}
			testRelayLeavesAServerThatHasVanished(t, f, pair, variants)
		})
	}
}

// The relay must say why it has left the server. Its turn's timeout would move it too, but much later.
func testRelayLeavesAServerThatHasVanished(t *testing.T, f *harness.Fixture, pair *servertest.Pair, variants []variant) {
	type relayed struct {
		*app
		address *servertest.Address
		log     warnings
		visits  int64
	}
	var relays []*relayed
	for _, v := range variants {
		r := &relayed{app: emptyApp(f, v, daltest.URLOn(t, pair.Primary.URL)), address: servertest.NewAddress(t, pair.Primary.URL), log: make(warnings, 100)}
		r.queue = r.Declare(rmq.Queue{Target: harness.PullTarget})
		r.exec("CREATE TABLE payments (id BIGINT, amount BIGINT)")
		client := r.ClientWith(func(cfg *rmq.Config) { cfg.Logger = slog.New(slog.NewTextHandler(r.log, nil)) })
		defer f.Background(r.as(servertest.WithHosts(t, r.url, r.address.URL)).outbox(client).Relay)()
		f.Await(rmq.Ready, r.mustPay(r.outbox(nil), 1))
		relays = append(relays, r)
	}
	pair.CatchUp()
	f.Until("the server vanishes as a read ends", relays[0].address.VanishAtRollback())
	for _, r := range relays {
		r.address.Vanish()
		r.visits = r.address.Visits()
	}
	pair.Promote()
	for _, r := range relays {
		// A relay that is between turns would have no server to leave. The count of its backlog makes one new connection at most.
		f.Until("a turn waits for the server", func() bool { return r.address.Visits() >= r.visits+2 })
		r.address.MoveTo(pair.Primary.URL)
	}
	for _, r := range relays {
		promoted := r.as(servertest.WithHosts(t, r.url, pair.Primary.URL))
		f.Await(rmq.Ready, promoted.mustPay(promoted.outbox(nil), 2))
		said := ""
		for len(r.log) > 0 {
			said += <-r.log
		}
		require.Contains(t, said, "another database server has become the primary")
	}
}

func says(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }

func TestATransactionOnASilentServerEndsWithItsContext(t *testing.T) {
	t.Parallel()
	eachVariant(t, append([]variant{onMySQL}, postgresVariants...), func(t *testing.T, v variant) {
		a := newApp(shared(t), v)
		for _, outcome := range []error{nil, errors.New("roll back")} {
			address := servertest.NewAddress(t, a.url)
			outbox := a.as(address.URL).outbox(nil)
			ctx, cancel := context.WithCancel(t.Context())
			ended, resume := make(chan error, 1), make(chan func(), 1)
			go func() {
				ended <- outbox.Transact(ctx, func(*sendingTx) error {
					resume <- address.Stall()
					time.AfterFunc(200*time.Millisecond, cancel) // by then it waits for the server
					return outcome
				})
			}()
			t.Cleanup(harness.Receive(t, resume))
			require.Error(t, harness.Receive(t, ended))
		}
	})
}
