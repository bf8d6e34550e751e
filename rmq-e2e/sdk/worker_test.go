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

const jobVariable = "SDK_TEST_JOB"

type role string

const (
	dieAfterCommit role = "die after commit"
	payByBarrier   role = "barrier"
	payByOutbox    role = "outbox"
	creditByInbox  role = "inbox"
)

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
	Dialect                        rmq.Dialect
}

// worker prepares a process that works on the app's database.
func (a *app) worker(j job) *harness.Process {
	a.Helper()
	j.Addrs, j.AMQP, j.Token, j.DB, j.Dialect = a.Addrs(), a.AMQP, a.Token, a.url, a.dialect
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
	if j.Dialect == rmq.SQLite {
		db.SetMaxOpenConns(1)
	}
	client := must(rmq.New(rmq.Config{Addrs: j.Addrs, Token: j.Token, AMQP: j.AMQP}))

	switch j.Role {
	case creditByInbox:
		j.credit(ctx, client, must(rmq.NewInbox(ctx, client, rmq.InboxConfig{DB: db, Dialect: j.Dialect, Consumer: "accounts"})))
	case payByOutbox:
		outbox := must(rmq.NewOutbox(ctx, client, rmq.OutboxConfig{DB: db, Dialect: j.Dialect}))
		go func() { log.Fatal(outbox.Relay(ctx)) }()
		// Once the relay has taken over from its dead predecessor, the next kill meets it at work too.
		for number(ctx, db, "SELECT COUNT(*) FROM rmq_outbox") > 0 {
			time.Sleep(moment)
		}
		j.pay(ctx, db, outbox)
	case payByBarrier:
		j.pay(ctx, db, j.barrier(ctx, client, db))
	case dieAfterCommit:
		if barrier := j.barrier(ctx, client, db); number(ctx, db, "SELECT COUNT(*) FROM payments") == 0 {
			check(barrier.Transact(ctx, func(tx *rmq.Tx) error {
				must(pay(ctx, tx, j.Queue, 1))
				check(tx.Commit())
				return die()
			}))
		}
	}
	select {}
}

func (j job) barrier(ctx context.Context, client *rmq.Client, db *sql.DB) *rmq.Barrier {
	listener := must(net.Listen("tcp", j.CheckAddr))
	barrier := must(rmq.NewBarrier(ctx, client, rmq.BarrierConfig{
		DB: db, Dialect: j.Dialect, Producer: j.Producer, CheckURL: "http://" + j.CheckAddr, Secret: secret, CheckAfter: time.Second,
	}))
	if j.Role == payByBarrier || number(ctx, db, "SELECT COUNT(*) FROM payments") > 0 { // else it must die unasked
		go func() { log.Fatal(http.Serve(listener, barrier)) }()
	}
	return barrier
}

// pay goes on after the last payment that committed. One in ten rolls back. The worker dies in or
// after one transaction, which is at any point of the seven beside it.
func (j job) pay(ctx context.Context, db *sql.DB, through transactor) {
	first := number(ctx, db, "SELECT COALESCE(MAX(id), 0) FROM payments")
	var next atomic.Int64
	next.Store(int64(first))
	var payers sync.WaitGroup
	for range 8 {
		payers.Go(func() {
			for n := int(next.Add(1)); n <= j.Transfers; n = int(next.Add(1)) {
				random, fatal := rand.New(rand.NewPCG(1, uint64(n))), n == first+j.DieEvery
				err := through.Transact(ctx, func(tx *rmq.Tx) error {
					switch _, err := pay(ctx, tx, j.Queue, n); {
					case err != nil:
						return err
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

// credit dies between an effect's commit and its acknowledgement. One handling in twenty fails after its write.
func (j job) credit(ctx context.Context, client *rmq.Client, inbox *rmq.Inbox) {
	var handled atomic.Int64
	log.Fatal(client.Consume(ctx, rmq.ConsumerConfig{Queue: j.Queue, Concurrency: 8, Prefetch: 32}, func(ctx context.Context, d *rmq.Delivery) error {
		var n int64
		err := inbox.Handler(func(ctx context.Context, tx *sql.Tx, d *rmq.Delivery) error {
			n = handled.Add(1)
			if err := credit(ctx, tx, d); err != nil || n%20 != 7 {
				return err
			}
			return errChangedMind
		})(ctx, d)
		if n == int64(j.DieEvery) {
			return die()
		}
		if n == 0 && err == nil {
			fmt.Print(logRepeat)
		}
		return err
	}))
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
