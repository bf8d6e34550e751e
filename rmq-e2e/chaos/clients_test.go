package chaos_test

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/rmqetcd"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

// Each route is a queue, except fanOut: a topic that feeds two.
const (
	plain    = "plain"
	pulled   = "pulled"
	ordered  = "ordered"
	fanOut   = "fan-out"
	fanLeft  = "fan-left"
	fanRight = "fan-right"
	// poisoned gets no transfers. Each of its messages crashes the consumer.
	poisoned = "poisoned"
)

func allQueues() []string { return []string{plain, pulled, ordered, fanLeft, fanRight} }

func queuesOf(route string) []string {
	if route == fanOut {
		return []string{fanLeft, fanRight}
	}
	return []string{route}
}

const (
	// roleVariable turns the test binary into a client, which can be killed like any other process.
	roleVariable = "CHAOS_ROLE"

	workers       = 8
	keysPerWorker = 4
	// pace is the least time between two tries of a step, and the usual one between a worker's transactions.
	pace = 70 * time.Millisecond
	// workTimeout ends a transaction whose connection has gone silent.
	workTimeout = 15 * time.Second
)

var errOnPurpose = errors.New("rolled back on purpose")

// role describes a client. It is a producer if it has an address to Listen on, and otherwise a consumer.
// A producer has a barrier if it has a CheckURL, and otherwise an outbox.
type role struct {
	Name, Token, DB, Journal string
	// Orders is a folder in which the test puts files that tell a consumer's handlers to misbehave.
	Orders string
	// With a Registry the client is part of a cluster. It needs no Addrs, and its DB has several hosts.
	Registry         string
	Addrs, AMQP      []string
	Listen, CheckURL string
	Pace, CheckAfter time.Duration
	Workers          int
	Seed             uint64
}

type actor struct {
	role
	client  *rmq.Client
	db      *sql.DB
	dialect rmq.Dialect
	journal *os.File
}

// act runs a client until it is killed or, if it is a consumer, told to stop.
func act(description string) (err error) {
	a := &actor{dialect: rmq.Postgres}
	if err := json.Unmarshal([]byte(description), &a.role); err != nil {
		return err
	}
	if a.journal, err = os.OpenFile(a.Journal, os.O_WRONLY|os.O_APPEND, 0); err != nil {
		return err
	}
	if strings.HasPrefix(a.DB, "mysql") {
		a.dialect = rmq.MySQL
	}
	ctx, config := context.Background(), rmq.Config{Addrs: a.Addrs, Token: a.Token, AMQP: a.AMQP}
	if a.Registry == "" {
		err = a.openDatabase()
	} else {
		a.db = insist(ctx, func(ctx context.Context) (*database.Pool, error) {
			return database.OpenPool(ctx, database.Config{URL: a.DB, PoolSize: clientPoolSize, Logger: slog.Default()})
		}).DB
		config.Resolver, err = rmqetcd.New(rmqetcd.Config{URL: a.Registry})
	}
	if err != nil {
		return err
	}
	if a.client, err = rmq.New(config); err != nil {
		return err
	}
	if a.Listen != "" {
		return a.produce(ctx)
	}
	return a.consume(ctx)
}

func (a *actor) openDatabase() (err error) {
	driver, source := "pgx", a.DB+"&default_query_exec_mode=simple_protocol"
	if a.dialect == rmq.MySQL {
		var configs []*mysql.Config
		if configs, err = database.MySQLConfigs(a.DB); err != nil {
			return err
		}
		config := configs[0]
		config.InterpolateParams = true
		driver, source = "mysql", config.FormatDSN()
	}
	if a.db, err = sql.Open(driver, source); err == nil {
		a.db.SetMaxIdleConns(64)
	}
	return err
}

// insist repeats a step through whatever fault is on.
func insist[T any](ctx context.Context, step func(context.Context) (T, error)) T {
	for ; ; time.Sleep(pace) {
		limited, cancel := context.WithTimeout(ctx, workTimeout)
		result, err := step(limited)
		cancel()
		if err == nil {
			return result
		}
		log.Print(err)
	}
}

// transactor is a barrier or an outbox.
type transactor interface {
	Transact(ctx context.Context, body func(*rmq.Tx) error) error
}

// produce makes transfers until /stop is asked for, and answers check-backs for ever.
func (a *actor) produce(ctx context.Context) error {
	mux := http.NewServeMux()
	helper := insist(ctx, func(ctx context.Context) (transactor, error) {
		if a.CheckURL == "" {
			return rmq.NewOutbox(ctx, nil, rmq.OutboxConfig{DB: a.db, Dialect: a.dialect})
		}
		return rmq.NewBarrier(ctx, a.client, rmq.BarrierConfig{
			DB: a.db, Dialect: a.dialect, Producer: a.Name, CheckURL: a.CheckURL, Secret: a.Token, CheckAfter: cmp.Or(a.CheckAfter, time.Second),
		})
	})
	if barrier, ok := helper.(*rmq.Barrier); ok {
		mux.Handle("/", barrier)
	}
	producing, stop := context.WithCancel(ctx)
	defer stop()
	var running sync.WaitGroup
	life := strconv.FormatInt(time.Now().UnixMilli(), 36)
	for i := range uint64(cmp.Or(a.Workers, workers)) {
		w := &worker{
			actor: a, helper: helper, name: fmt.Sprintf("%s.%s.%d", a.Name, life, i), random: rand.New(rand.NewPCG(a.Seed, i)),
		}
		running.Go(func() {
			for tick := time.Tick(a.Pace); producing.Err() == nil; <-tick {
				w.transact(ctx)
			}
		})
	}
	mux.HandleFunc("/stop", func(http.ResponseWriter, *http.Request) {
		stop()
		running.Wait()
	})
	return http.ListenAndServe(a.Listen, mux)
}

// worker makes one transaction at a time, and has its keys to itself.
type worker struct {
	*actor
	helper transactor
	name   string
	random *rand.Rand
	number int
	// firstKey is the lowest of the keys that it uses now.
	firstKey int
}

// transact makes a transfer on some of the routes, and rolls one transaction in ten back.
func (w *worker) transact(ctx context.Context) {
	var names []string
	var orderedID string
	limited, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	err := w.helper.Transact(limited, func(tx *rmq.Tx) error {
		for _, route := range []string{plain, ordered, fanOut, pulled} {
			if w.random.IntN(2) == 0 {
				continue
			}
			w.number++
			name, key := fmt.Sprintf("%s.%d", w.name, w.number), fmt.Sprintf("%s-%d", w.name, w.firstKey+w.random.IntN(keysPerWorker))
			names = append(names, name)
			_, err := tx.ExecContext(limited, fmt.Sprintf("INSERT INTO transfers VALUES ('%s', '%s', '%s', %d, %d)",
				name, route, key, w.number, time.Now().UnixMilli()))
			if err != nil {
				return err
			}
			m := rmq.Message{Queue: route, Key: key, Body: []byte(name)}
			if route == fanOut {
				m.Queue, m.Topic = "", route
			}
			id, err := tx.Send(limited, m)
			if err != nil {
				return err
			}
			if route == ordered {
				orderedID = id
			}
		}
		if w.random.IntN(10) == 0 {
			return errOnPurpose
		}
		return nil
	})
	outcome := rolledBack
	if err == nil {
		outcome = committed
	} else if errors.Is(err, rmq.ErrCommitUnknown) {
		outcome = unknown
	}
	for _, name := range names {
		note(w.journal, outcome, name)
	}
	if w.CheckURL == "" {
		if outcome == unknown { // it may yet commit, and transactions with one key must not overlap
			w.firstKey += keysPerWorker
		}
		return
	}
	// With a barrier, a key's order is that of the confirms, so the next transfer waits until this one is decided.
	for wait := pace; orderedID != "" && outcome != rolledBack && w.undecided(ctx, orderedID); wait = min(2*wait, time.Second) {
		time.Sleep(wait)
	}
}

func (w *worker) undecided(ctx context.Context, id string) bool {
	return insist(ctx, func(ctx context.Context) (map[string]rmq.State, error) { return w.client.States(ctx, id) })[id].Undecided()
}
