package rmqtest_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-cli/rmqtest"
)

var tea = rmq.Message{ID: "order-1", Queue: "orders", Body: []byte("tea")}

func TestServersShareNothing(t *testing.T) {
	t.Parallel()
	one, other := rmqtest.Start(t, "orders"), rmqtest.Start(t)
	_, err := one.Client.Send(t.Context(), tea)
	require.NoError(t, err)
	_, err = other.Client.Send(t.Context(), tea)
	require.ErrorIs(t, err, rmq.ErrNotFound)

	own, err := rmq.New(rmq.Config{Addrs: []string{one.Addr}, Token: one.Token})
	require.NoError(t, err)
	defer own.Close()
	states, err := own.States(t.Context(), tea.ID)
	require.NoError(t, err)
	require.Equal(t, map[string]rmq.State{tea.ID: rmq.Ready}, states)
}

func TestCheckBacksAndResendsRun(t *testing.T) {
	t.Parallel()
	producer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"code":0,"data":1}`)
	}))
	t.Cleanup(producer.Close)
	server := rmqtest.Start(t)
	const soon = rmq.Duration(time.Millisecond)
	_, err := server.Client.DeclareQueue(t.Context(), rmq.Queue{
		Name: "orders", Check: rmq.Check{Endpoint: rmq.Endpoint{URL: producer.URL}, After: soon}, Resend: []rmq.Duration{soon}, AckTimeout: soon,
	})
	require.NoError(t, err)
	_, err = server.Client.Prepare(t.Context(), tea)
	require.NoError(t, err)

	for attempt := 1; attempt <= 2; attempt++ { // neither is answered
		require.NoError(t, server.Await(t.Context(), tea.ID, rmq.Ready))
		got, err := server.Client.Receive(t.Context(), "orders", 1, time.Second)
		require.NoError(t, err)
		require.Len(t, got, 1)
		require.Equal(t, attempt, got[0].Attempt)
	}
	require.NoError(t, server.Await(t.Context(), tea.ID, rmq.Dead))
}

func TestAwaitSaysWhereTheMessageStands(t *testing.T) {
	t.Parallel()
	server := rmqtest.Start(t, "orders")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	err := server.Await(ctx, tea.ID, rmq.Done)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorContains(t, err, `"order-1" is unknown, not done`)

	_, err = server.Client.Send(t.Context(), tea)
	require.NoError(t, err)
	got, err := server.Client.Receive(t.Context(), "orders", 1, time.Second)
	require.NoError(t, err)
	require.Len(t, got, 1)
	_, err = server.Client.Fail(t.Context(), got[0], rmq.Permanent(errors.New("no such item")))
	require.NoError(t, err)
	require.EqualError(t, server.Await(t.Context(), tea.ID, rmq.Done), `rmqtest: message "order-1" ended dead, not done`)
}

func TestNothingOutlastsATestOrAFailedStart(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	var server *rmqtest.Server
	t.Run("first", func(t *testing.T) { rmqtest.Start(t, "orders") }) // libraries start their process-wide goroutines
	before := goleak.IgnoreCurrent()

	t.Run("second", func(t *testing.T) { server = rmqtest.Start(t, "orders") })
	_, err := server.Client.Send(t.Context(), tea)
	require.ErrorIs(t, err, rmq.ErrClosed)
	require.NoError(t, server.Close())

	_, err = rmqtest.New("")
	require.ErrorIs(t, err, rmq.ErrInvalid)

	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, left)
	// Kitex keeps one pool of idle workers for the whole process.
	goleak.VerifyNone(t, before, goleak.IgnoreAnyFunction("github.com/cloudwego/kitex/client.(*timeoutPool).createWorker.func1"))
}
