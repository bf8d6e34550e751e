package service_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cloudwego/kitex/client"
	"github.com/cloudwego/kitex/pkg/endpoint"
	"github.com/cloudwego/kitex/pkg/rpcinfo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-runtime/settings"
	service "github.com/reliable-message/rmq/rmq-service"
)

func TestConsumersOfManyPullQueuesShareCallsAndEachGetsItsOwnMessages(t *testing.T) {
	const token, queueCount, rounds = "the-token-of-this-test", 200, 10
	s, err := service.New(t.Context(), service.Settings{
		Data: t.TempDir(), DB: settings.Secret(daltest.URL(t, daltest.SQLite)), RPCAddr: "127.0.0.1:0", BootstrapToken: token,
	}, nil, nil)
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, s.Run(t.Context())) })
	t.Cleanup(running.Wait)

	var sharedCalls, loneCalls atomic.Int64
	count := client.WithMiddleware(func(next endpoint.Endpoint) endpoint.Endpoint {
		return func(ctx context.Context, request, reply any) error {
			switch rpcinfo.GetRPCInfo(ctx).To().Method() {
			case "receiveBatch":
				sharedCalls.Add(1)
			case "receiveMessages":
				loneCalls.Add(1)
			}
			return next(ctx, request, reply)
		}
	})
	c, err := rmq.New(rmq.Config{Addrs: []string{s.Addr()}, Token: token, KitexOptions: []client.Option{count}})
	require.NoError(t, err)
	defer c.Close()

	consuming, stop := context.WithCancel(t.Context())
	var consumers sync.WaitGroup
	defer consumers.Wait()
	defer stop()
	queues, handled := make([]string, queueCount), make(chan string, queueCount*rounds)
	for i := range queues {
		queues[i] = fmt.Sprint("q", i)
		_, err := c.DeclareQueue(t.Context(), rmq.Queue{Name: queues[i]})
		require.NoError(t, err)
	}
	for _, queue := range queues {
		consumers.Go(func() {
			assert.NoError(t, c.Consume(consuming, rmq.ConsumerConfig{Queue: queue}, func(_ context.Context, d *rmq.Delivery) error {
				assert.Equal(t, queue, string(d.Body))
				handled <- d.ID
				return nil
			}))
		})
	}

	for range rounds {
		ops := slice.Map(queues, func(queue string) rmq.Op { return rmq.SendOp(rmq.Message{Queue: queue, Body: []byte(queue)}) })
		_, err := c.Batch(t.Context(), ops...)
		require.NoError(t, err)
		require.ElementsMatch(t, slice.Map(ops, rmq.Op.ID), slice.Map(ops, func(rmq.Op) string { return <-handled }))
	}
	t.Logf("%d shared and %d lone calls for %d messages", sharedCalls.Load(), loneCalls.Load(), queueCount*rounds)
	assert.Positive(t, sharedCalls.Load())
}
