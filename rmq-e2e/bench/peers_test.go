package bench

import (
	"context"
	"log/slog"
	"testing"
	"time"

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

// riverInserts is River's Insert until worked. Each round starts with an empty table, and River purges nothing.
func riverInserts(b *testing.B, callers int) contender {
	config, err := pgxpool.ParseConfig(daltest.URL(b, daltest.Postgres))
	require.NoError(b, err)
	config.MaxConns = 32
	pool, err := pgxpool.NewWithConfig(b.Context(), config)
	require.NoError(b, err)
	b.Cleanup(pool.Close)
	quiet := slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: quiet})
	require.NoError(b, err)
	_, err = migrator.Migrate(b.Context(), rivermigrate.DirectionUp, nil)
	require.NoError(b, err)
	text := string(noise()[:smallBody-len(`{"at":,"text":""}`)-stampDigits])

	return contender{"river", func(b *testing.B) sample {
		t, workers := newTally(b), river.NewWorkers()
		river.AddWorker(workers, river.WorkFunc(func(_ context.Context, job *river.Job[riverJob]) error {
			t.arrive("", time.Unix(0, job.Args.At))
			return nil
		}))
		client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{
			Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 2000}}, Workers: workers, Logger: quiet,
			// The short poll keeps the last few jobs from waiting a second, which would count against River.
			FetchCooldown: 2 * time.Millisecond, FetchPollInterval: 20 * time.Millisecond,
		})
		require.NoError(b, err)
		require.NoError(b, client.Start(b.Context()))
		t.call(callers, *period, func(ctx context.Context, _, _ int) (int, error) {
			_, err := client.Insert(ctx, riverJob{At: time.Now().UnixNano(), Text: text}, nil)
			return 1, err
		})
		measured := t.finish(func() {})
		require.NoError(b, client.Stop(b.Context()))
		_, err = pool.Exec(b.Context(), "TRUNCATE river_job")
		require.NoError(b, err)
		return measured
	}}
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
