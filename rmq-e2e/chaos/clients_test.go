package chaos_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"

	rmq "github.com/reliable-message/rmq/rmq-api"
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
	// pace is the least time between a worker's transactions.
	pace = 70 * time.Millisecond
	// workTimeout ends a transaction whose connection has gone silent.
	workTimeout = 15 * time.Second
)

var errOnPurpose = errors.New("rolled back on purpose")

// role describes a client. It is a producer if it has a CheckURL, and otherwise a consumer.
type role struct {
	Name, Token, DB, Journal string
	// Orders is a folder in which the test puts files that tell a consumer's handlers to misbehave.
	Orders           string
	Addrs, AMQP      []string
	Listen, CheckURL string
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
	if err := a.openDatabase(); err != nil {
		return err
	}
	if a.client, err = rmq.New(rmq.Config{Addrs: a.Addrs, Token: a.Token, AMQP: a.AMQP}); err != nil {
		return err
	}
	if a.CheckURL != "" {
		return a.produce(context.Background())
	}
	return a.consume(context.Background())
}

func (a *actor) openDatabase() (err error) {
	driver, source := "pgx", a.DB+"&default_query_exec_mode=simple_protocol"
	if strings.HasPrefix(a.DB, "mysql") {
		var config *mysql.Config
		if config, err = database.MySQLConfig(a.DB); err != nil {
			return err
		}
		config.InterpolateParams = true
		driver, source, a.dialect = "mysql", config.FormatDSN(), rmq.MySQL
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

// produce makes transfers until /stop is asked for, and answers check-backs for ever.
func (a *actor) produce(ctx context.Context) error {
	barrier := insist(ctx, func(ctx context.Context) (*rmq.Barrier, error) {
		return rmq.NewBarrier(ctx, a.client, rmq.BarrierConfig{
			DB: a.db, Dialect: a.dialect, Producer: a.Name, CheckURL: a.CheckURL, Secret: a.Token, CheckAfter: time.Second,
		})
	})
	producing, stop := context.WithCancel(ctx)
	defer stop()
	var running sync.WaitGroup
	life := strconv.FormatInt(time.Now().UnixMilli(), 36)
	for i := range uint64(workers) {
		w := &worker{
			actor: a, barrier: barrier, name: fmt.Sprintf("%s.%s.%d", a.Name, life, i), random: rand.New(rand.NewPCG(a.Seed, i)),
		}
		running.Go(func() {
			for tick := time.Tick(pace); producing.Err() == nil; <-tick {
				w.transact(ctx)
			}
		})
	}
	mux := http.NewServeMux()
	mux.Handle("/", barrier)
	mux.HandleFunc("/stop", func(http.ResponseWriter, *http.Request) {
		stop()
		running.Wait()
	})
	return http.ListenAndServe(a.Listen, mux)
}

// worker makes one transaction at a time, and has its keys to itself.
type worker struct {
	*actor
	barrier *rmq.Barrier
	name    string
	random  *rand.Rand
	number  int
}

// transact makes a transfer on some of the routes, and rolls one transaction in ten back.
func (w *worker) transact(ctx context.Context) {
	var names []string
	var orderedID string
	limited, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	err := w.barrier.Transact(limited, func(tx *rmq.Tx) error {
		for _, route := range []string{plain, ordered, fanOut, pulled} {
			if w.random.IntN(2) == 0 {
				continue
			}
			w.number++
			name, key := fmt.Sprintf("%s.%d", w.name, w.number), fmt.Sprintf("%s-%d", w.name, w.random.IntN(keysPerWorker))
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
	// A key's order is that of the confirms, so the next transfer waits until this one is decided.
	for orderedID != "" && outcome != rolledBack && w.undecided(ctx, orderedID) {
		time.Sleep(pace)
	}
}

func (w *worker) undecided(ctx context.Context, id string) bool {
	return insist(ctx, func(ctx context.Context) (map[string]rmq.State, error) { return w.client.States(ctx, id) })[id].Undecided()
}
