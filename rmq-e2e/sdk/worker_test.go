package sdk_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// A worker is this test program, run again as a producer or a consumer that can be killed. It sends
// itself the SIGKILL, so that the signal meets it in mid-work however busy the machine is.

const (
	jobVariable = "SDK_TEST_JOB"
	// poisonKey marks the message that kills a worker.
	poisonKey = "poison"
)

type role string

const (
	dieAfterCommit  role = "die after commit"
	dieOfPoison     role = "die of poison"
	payByBarrier    role = "barrier"
	payByOutbox     role = "outbox"
	payByBarrierAdd role = "barrier-add"
	payByOutboxAdd  role = "outbox-add"
	creditByInbox   role = "inbox"
	creditByBatch   role = "inbox-batch"
	creditByClaim   role = "inbox-claim"
)

func (r role) usesOutbox() bool { return r == payByOutbox || r == payByOutboxAdd }

// What a worker writes to its log.
const (
	logFinished   = "finished\n"
	logRolledBack = "rolled back\n"
	logRepeat     = "repeat\n"
)

type job struct {
	Role                role
	Queue               string
	Transfers, DieEvery int

	Addrs, AMQP                    []string
	Token, DB, Producer, CheckAddr string
	Variant                        variant
}

// worker prepares a process that works on the app's database.
func (a *app) worker(j job) *harness.Process {
	a.Helper()
	j.Addrs, j.AMQP, j.Token, j.DB, j.Variant = a.Addrs(), a.AMQP, a.Token, a.url, a.variant
	j.Producer, j.CheckAddr = "worker-"+rmq.NewID(), servertest.FreeAddr(a.TB)
	return harness.NewWorker(a.TB, jobVariable, j)
}

func requireKilled(a *app, p *harness.Process) {
	a.Helper()
	require.EqualError(a, p.Wait(), "signal: killed")
}

// runWorker never returns.
func runWorker(text string) {
	ctx := context.Background()
	var j job
	check(json.Unmarshal([]byte(text), &j))
	driverName, dsn, err := source(j.DB)
	check(err)
	db := must(sql.Open(driverName, dsn))
	db.SetMaxIdleConns(32)
	if j.Variant == onSQLite {
		db.SetMaxOpenConns(1)
	}
	var on pool = sqlPool{db, rmq.Dialect(j.Variant.Kind)}
	if j.Variant.Pgx {
		on = must(openPgx(ctx, j.DB))
	}
	client := must(rmq.New(rmq.Config{Addrs: j.Addrs, Token: j.Token, AMQP: j.AMQP}))

	switch j.Role {
	case creditByInbox, creditByBatch, creditByClaim:
		j.credit(ctx, client, on)
	case payByOutbox, payByOutboxAdd:
		outbox := must(on.newOutbox(ctx, client, rmq.OutboxConfig{}))
		go func() { log.Fatal(outbox.Relay(ctx)) }()
		// Once the relay has taken over from its dead predecessor, the next kill meets it at work too.
		for number(ctx, db, "SELECT COUNT(*) FROM rmq_outbox") > 0 {
			time.Sleep(moment)
		}
		j.pay(ctx, db, on, outbox)
	case payByBarrier, payByBarrierAdd:
		j.pay(ctx, db, on, j.barrier(ctx, client, db, on))
	case dieOfPoison:
		inbox := must(on.newInbox(ctx, client, rmq.InboxConfig{Consumer: "accounts"}))
		log.Fatal(client.ConsumeBatches(ctx, rmq.ConsumerConfig{Queue: j.Queue, Concurrency: 1}, inbox.BatchHandler(oneByOne(creditUnlessPoison))))
	case dieAfterCommit:
		if barrier := j.barrier(ctx, client, db, on); number(ctx, db, "SELECT COUNT(*) FROM payments") == 0 {
			check(barrier.Transact(ctx, func(tx *sendingTx) error {
				must(pay(ctx, tx, j.Queue, 1))
				check(tx.commit(ctx))
				return die()
			}))
		}
	}
	select {}
}

func (j job) barrier(ctx context.Context, client *rmq.Client, db *sql.DB, on pool) *anyBarrier {
	listener := must(net.Listen("tcp", j.CheckAddr))
	barrier := must(on.newBarrier(ctx, client, rmq.BarrierConfig{
		Producer: j.Producer, CheckURL: "http://" + j.CheckAddr, Secret: secret, CheckAfter: time.Second,
	}))
	if j.Role != dieAfterCommit || number(ctx, db, "SELECT COUNT(*) FROM payments") > 0 { // else it must die unasked
		go func() { log.Fatal(http.Serve(listener, barrier)) }()
	}
	return barrier
}

// pay goes on after the last payment that committed. One in ten rolls back. The worker dies in or
// after one transaction, which is at any point of the seven beside it.
func (j job) pay(ctx context.Context, db *sql.DB, on pool, through transactor) {
	first := number(ctx, db, "SELECT COALESCE(MAX(id), 0) FROM payments")
	var next atomic.Int64
	next.Store(int64(first))
	var payers sync.WaitGroup
	for range 8 {
		payers.Go(func() {
			for n := int(next.Add(1)); n <= j.Transfers; n = int(next.Add(1)) {
				random, fatal := rand.New(rand.NewPCG(1, uint64(n))), n == first+j.DieEvery
				err := j.payOnce(ctx, on, through, n, func() error {
					switch {
					case fatal && random.IntN(2) == 0:
						return die()
					case random.IntN(10) == 0:
						return errChangedMind
					}
					return nil
				})
				switch {
				case fatal:
					check(die())
				case errors.Is(err, errChangedMind):
					fmt.Print(logRolledBack)
				case err != nil: // such as a payment that the predecessor committed as it died
					log.Print(err)
				}
			}
		})
	}
	payers.Wait()
	fmt.Print(logFinished)
}

// payOnce runs one payment in the role's form, and then last, whose result ends the transaction.
func (j job) payOnce(ctx context.Context, on pool, through transactor, payment int, last func() error) error {
	if j.Role == payByBarrierAdd || j.Role == payByOutboxAdd {
		return inOwnTx(ctx, on, func(tx transaction) error {
			if _, err := payByAdd(ctx, through, tx, j.Queue, payment); err != nil {
				return err
			}
			return last()
		})
	}
	return through.Transact(ctx, func(tx *sendingTx) error {
		if _, err := pay(ctx, tx, j.Queue, payment); err != nil {
			return err
		}
		return last()
	})
}

// credit dies between an effect's commit and its acknowledgement. One handling in twenty fails after its write.
func (j job) credit(ctx context.Context, client *rmq.Client, on pool) {
	inbox := must(on.newInbox(ctx, client, rmq.InboxConfig{Consumer: "accounts"}))
	var handled, committed atomic.Int64
	handle := func(ctx context.Context, batch []*rmq.Delivery) (results []error) {
		ran := map[*rmq.Delivery]bool{}
		one := func(ctx context.Context, tx transaction, d *rmq.Delivery) error {
			ran[d] = true
			if err := credit(ctx, tx, d); err != nil || handled.Add(1)%20 != 7 {
				return err
			}
			return errChangedMind
		}
		switch j.Role {
		case creditByBatch:
			results = inbox.BatchHandler(oneByOne(one))(ctx, batch)
		case creditByClaim:
			results = []error{claiming(on, inbox, one)(ctx, batch[0])}
		default:
			results = []error{inbox.Handler(one)(ctx, batch[0])}
		}
		for i, d := range batch {
			switch {
			case results[i] != nil:
			case !ran[d]:
				fmt.Print(logRepeat)
			case committed.Add(1) == int64(j.DieEvery):
				check(die())
			}
		}
		return results
	}
	if j.Role == creditByBatch {
		log.Fatal(client.ConsumeBatches(ctx, rmq.ConsumerConfig{Queue: j.Queue, Concurrency: 2, BatchSize: 8, Prefetch: 32}, handle))
	}
	log.Fatal(client.Consume(ctx, rmq.ConsumerConfig{Queue: j.Queue, Concurrency: 8, Prefetch: 32}, func(ctx context.Context, d *rmq.Delivery) error {
		return handle(ctx, []*rmq.Delivery{d})[0]
	}))
}

func creditUnlessPoison(ctx context.Context, tx transaction, d *rmq.Delivery) error {
	if d.Key == poisonKey {
		return die()
	}
	return credit(ctx, tx, d)
}

func die() error {
	check(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	select {}
}

func number(ctx context.Context, db *sql.DB, query string) (n int) {
	check(db.QueryRowContext(ctx, query).Scan(&n))
	return n
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
