package dal_test

import (
	"io"
	"net"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

// stallingLink returns a URL that leads to the same database. Each connection carries limit bytes to it, and then stays silent.
func stallingLink(t *testing.T, databaseURL string, limit int64) (through string, stalled <-chan struct{}) {
	t.Helper()
	u, err := url.Parse(databaseURL)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, listener.Close()) })
	address, full := u.Host, make(chan struct{}, 1)
	carry := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", address)
		if !assert.NoError(t, err) {
			return
		}
		defer server.Close()
		go func() {
			if _, err := io.CopyN(server, client, limit); err == nil {
				full <- struct{}{}
			} else {
				_ = server.Close()
			}
		}()
		_, _ = io.Copy(client, server) // until the server gives up
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go carry(client)
		}
	}()
	u.Host = listener.Addr().String()
	return u.String(), full
}

func TestReplicaThatFreezesWhileItSendsACommitLosesItsLocks(t *testing.T) {
	t.Parallel()
	healthy := openReplica(t, daltest.URL(t, daltest.Postgres), newClock()) // MySQL runs no part of a packet
	healthy.declare(spec.Queue{Name: "q"})
	link, stalled := stallingLink(t, healthy.url, 100<<10)
	frozen := openReplica(t, link, healthy.clock)
	frozen.must(prepareOp("pay", "q"))

	failed := make(chan error, 1)
	go func() {
		large := dal.StoreOp(dal.Send, &spec.Message{ID: "large", Queue: "q", Body: make([]byte, 200<<10)})
		failed <- frozen.Apply(t.Context(), []*dal.Call{{Ops: []dal.Op{op(dal.Confirm, "pay"), large}, Results: make([]dal.Result, 2)}})
	}()
	<-stalled
	select {
	case err := <-failed:
		require.ErrorIs(t, err, database.ErrUnreachable)
	case <-time.After(2 * time.Minute):
		t.Fatal("the server has not ended the transaction")
	}
	require.Equal(t, spec.Cancelled, settle(t, healthy, op(dal.Cancel, "pay")).State)
}
