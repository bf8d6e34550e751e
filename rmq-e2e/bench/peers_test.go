package bench

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// riverJob is the same JSON as payload.
type riverJob struct {
	At   int64  `json:"at"`
	Text string `json:"text"`
}

func (riverJob) Kind() string { return "bench" }

// riverInserts is River's Insert until worked.
func riverInserts(b *testing.B, callers int) contender {
	r := newRiver(b)
	return contender{"river", func(b *testing.B) sample {
		t := newTally(b)
		client := r.start(2000, func(_ context.Context, job *river.Job[riverJob]) error {
			t.arrive("", time.Unix(0, job.Args.At))
			return nil
		})
		t.call(callers, *period, func(ctx context.Context, _, _ int) (int, error) {
			_, err := client.Insert(ctx, r.job(), nil)
			return 1, err
		})
		defer r.stop(client)
		return t.finish(func() {})
	}}
}

// riverTransactions is the whole job: InsertTx with the order, and JobCompleteTx with the credit.
func riverTransactions(b *testing.B) contender {
	r := newRiver(b)
	return contender{"river", func(b *testing.B) sample {
		t := newTally(b)
		client := r.start(riverWorkers, func(ctx context.Context, job *river.Job[riverJob]) error {
			made := time.Unix(0, job.Args.At)
			err := pgx.BeginFunc(ctx, r.pool, func(tx pgx.Tx) error {
				if err := insertByPgx(ctx, tx, insertCredit); err != nil {
					return err
				}
				_, err := river.JobCompleteTx[*riverpgxv5.Driver](ctx, tx, job)
				return err
			})
			if err == nil {
				t.arrive("", made)
			}
			return err
		})
		t.call(64, *period, func(ctx context.Context, _, _ int) (int, error) {
			return 1, pgx.BeginFunc(ctx, r.pool, func(tx pgx.Tx) error {
				if err := insertByPgx(ctx, tx, insertOrder); err != nil {
					return err
				}
				_, err := client.InsertTx(ctx, tx, r.job(), nil)
				return err
			})
		})
		defer r.stop(client)
		measured := t.finish(func() {})
		require.Equal(b, measured.Messages, r.count("credits"))
		return measured
	}}
}

// riverWorkers gives River its best rate in the whole job, of 16, 32, 100 and 2,000.
const riverWorkers = 100

// riverPeer is River on a database of its own. Each round starts with an empty table, and River purges nothing.
type riverPeer struct {
	*business
	pool *pgxpool.Pool
	text string
}

var quiet = slog.New(slog.DiscardHandler)

func newRiver(b *testing.B) *riverPeer {
	r := &riverPeer{business: newBusiness(b, daltest.Postgres), text: string(noise()[:smallBody-len(`{"at":,"text":""}`)-stampDigits])}
	r.pool = r.pgxPool(2 * poolSize)
	migrator, err := rivermigrate.New(riverpgxv5.New(r.pool), &rivermigrate.Config{Logger: quiet})
	require.NoError(b, err)
	_, err = migrator.Migrate(b.Context(), rivermigrate.DirectionUp, nil)
	require.NoError(b, err)
	return r
}

func (r *riverPeer) job() riverJob { return riverJob{At: time.Now().UnixNano(), Text: r.text} }

func (r *riverPeer) start(maxWorkers int, work func(context.Context, *river.Job[riverJob]) error) *river.Client[pgx.Tx] {
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(work))
	client, err := river.NewClient(riverpgxv5.New(r.pool), &river.Config{
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: maxWorkers}}, Workers: workers, Logger: quiet,
		// The short poll keeps the last few jobs from waiting a second, which would count against River.
		FetchCooldown: 2 * time.Millisecond, FetchPollInterval: 20 * time.Millisecond,
	})
	require.NoError(r.b, err)
	require.NoError(r.b, client.Start(r.b.Context()))
	return client
}

func (r *riverPeer) stop(client *river.Client[pgx.Tx]) {
	require.NoError(r.b, client.Stop(r.b.Context()))
	r.exec("TRUNCATE river_job, orders, credits")
}

// bareBroker is persistent messages with pipelined confirms through a quorum queue, to one consumer.
func bareBroker(b *testing.B) contender {
	const window, prefetch, ackEvery = 4096, 4096, 256
	broker := servertest.SharedBroker(b)
	queue := broker.Queue(amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum})
	open := func() (*amqp.Connection, *amqp.Channel) {
		conn, err := amqp.Dial(broker.URL)
		require.NoError(b, err)
		channel, err := conn.Channel()
		require.NoError(b, err)
		return conn, channel
	}
	return contender{"broker", func(b *testing.B) sample {
		t := newTally(b)
		consumer, in := open()
		defer consumer.Close()
		require.NoError(b, in.Qos(prefetch, 0, false))
		copies, err := in.Consume(queue, "", false, false, false, false, nil)
		require.NoError(b, err)
		go func() {
			for m := range copies {
				t.arrive("", madeAt(m.Body))
				if m.DeliveryTag%ackEvery == 0 {
					_ = m.Ack(true) // a failure stalls the round, which fails it
				}
			}
		}()

		producer, out := open()
		defer producer.Close()
		require.NoError(b, out.Confirm(false))
		pending := make([]*amqp.DeferredConfirmation, window)
		t.call(1, *period, func(_ context.Context, _, turn int) (count int, err error) {
			if oldest := pending[turn%window]; oldest != nil && !oldest.Wait() {
				return 0, amqp.ErrClosed
			}
			pending[turn%window], err = out.PublishWithDeferredConfirm("", queue, true, false,
				amqp.Publishing{DeliveryMode: amqp.Persistent, Body: payload(smallBody)})
			return 1, err
		})
		return t.finish(func() {
			if last := uint64(t.sent.Load()); last%ackEvery != 0 {
				require.NoError(b, in.Ack(last, true))
			}
			require.NoError(b, in.Qos(prefetch, 0, false)) // its answer follows the acknowledgement
		})
	}}
}
