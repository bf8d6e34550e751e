package service_test

import (
	"net"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/cloudwego/kitex/client"
	"github.com/cloudwego/kitex/transport"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb/rmqservice"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// The system has no broker, so its queues are pulled.
func TestClientsGeneratedFromTheIDLCompleteTheFlow(t *testing.T) {
	t.Parallel()
	f := harness.Own(t, harness.Config{Database: daltest.SQLite})
	addr, token := f.Addrs()[0], f.Token

	t.Run("Apache Thrift in Python", func(t *testing.T) {
		generated := t.TempDir()
		idl := filepath.Join(servertest.Root(), "rmq-api", "idl", "rmq.thrift")
		out, err := exec.CommandContext(t.Context(), "thrift", "--gen", "py", "-out", generated, idl).CombinedOutput()
		require.NoError(t, err, "thrift, which make test installs: %s", out)

		host, port, err := net.SplitHostPort(addr)
		require.NoError(t, err)
		// Debian's python3-thrift serves the system's Python only.
		python := exec.CommandContext(t.Context(), "/usr/bin/python3", "testdata/flow.py", host, port)
		python.Env = []string{"PYTHONPATH=" + generated, "RMQ_TOKEN=" + token}
		out, err = python.CombinedOutput()
		require.NoError(t, err, "%s", out)
		assert.Equal(t, map[string]rmq.State{"py-1": rmq.Done, "py-2": rmq.Cancelled}, f.States("py-1", "py-2"))
	})

	for name, options := range map[string][]client.Option{
		"default":         nil,
		"framed":          {client.WithTransportProtocol(transport.Framed)},
		"TTHeader":        {client.WithTransportProtocol(transport.TTHeader)},
		"TTHeader framed": {client.WithTransportProtocol(transport.TTHeaderFramed)},
	} {
		t.Run("stock Kitex, "+name, func(t *testing.T) {
			ctx, queue := t.Context(), f.Declare(rmq.Queue{})
			stub, err := rmqservice.NewClient("rmq", append(options,
				client.WithHostPorts(addr), client.WithConnectTimeout(harness.Timeout), client.WithRPCTimeout(harness.Timeout))...)
			require.NoError(t, err)

			receipt, err := stub.CreatePreMessage(ctx, &rmqpb.SendRequest{Token: token, ConsumerQueue: queue, MessageBody: []byte("paid")})
			require.NoError(t, err)
			require.Len(t, receipt.MessageId, 32)
			byID := &rmqpb.MessageRequest{Token: token, MessageId: receipt.MessageId}
			_, err = stub.ConfirmAndSendMessage(ctx, byID)
			require.NoError(t, err)
			received, err := stub.ReceiveMessages(ctx, &rmqpb.ReceiveRequest{Token: token, ConsumerQueue: queue})
			require.NoError(t, err)
			require.Len(t, received.Messages, 1)
			assert.Equal(t, "paid", string(received.Messages[0].MessageBody))
			receipt, err = stub.DeleteMessageById(ctx, byID)
			require.NoError(t, err)
			assert.Equal(t, "done", receipt.State)

			_, err = stub.CancelMessage(ctx, byID)
			var refusal *rmqpb.RmqError
			require.ErrorAs(t, err, &refusal)
			assert.Equal(t, "CONFLICT", refusal.Code)
		})
	}
}
