package service

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/rmqetcd"
)

func TestAReplicaTurnsToTheRegistryOnlyOnceItIsReady(t *testing.T) {
	t.Parallel()
	etcd, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer etcd.Close()
	registry, err := rmqetcd.New(rmqetcd.Config{URL: "etcd://" + etcd.Addr().String()})
	require.NoError(t, err)
	r := &registration{registry: registry, logger: slog.New(slog.DiscardHandler)}
	defer func() { assert.NoError(t, r.close()) }()
	require.NoError(t, r.prepare(Settings{RPCAddr: "127.0.0.1:0"}, "127.0.0.1:7", nil))

	var looks atomic.Int32
	defer start(t.Context(), func(ctx context.Context) {
		r.run(ctx, func(context.Context) error {
			if looks.Add(1) == 1 {
				return errors.New("the database is read-only")
			}
			return nil
		})
	})()
	conn, err := etcd.Accept()
	require.NoError(t, err)
	defer conn.Close()
	assert.EqualValues(t, 2, looks.Load())
}
