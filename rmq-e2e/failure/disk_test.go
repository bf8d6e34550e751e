package failure_test

import (
	"bytes"
	"maps"
	"os/exec"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func TestFullDiskIsAnErrorAndNeverAFalseSuccess(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, kind daltest.Kind) {
		f, freeSpace := startOnSmallDisk(t, kind)
		queue := f.Declare(rmq.Queue{})

		stored := map[string][]byte{}
		for refused := 0; refused < 3; {
			require.Less(t, len(stored), 100, "the disk should be full by now")
			request := &rmqpb.SendRequest{Token: f.Token, ConsumerQueue: queue, MessageId: rmq.NewID(), MessageBody: noise(1 << 20)}
			if _, err := f.RMQ.SaveAndSendMessage(t.Context(), request); err == nil {
				stored[request.MessageId] = request.MessageBody
			} else {
				var refusal *rmqpb.RmqError
				require.ErrorAs(t, err, &refusal)
				assert.Contains(t, []spec.Code{spec.Unavailable, spec.Internal}, spec.Code(refusal.Code))
				refused++
			}
		}
		require.NotEmpty(t, stored)

		freeSpace()
		good := rmq.Message{Queue: queue, Body: []byte("good")}
		stored[f.Send(good)] = good.Body
		f.Services[0].Crash()
		received := f.Consume(queue, nil)
		f.Await(rmq.Done, slices.Collect(maps.Keys(stored))...)
		for id, body := range stored {
			assert.True(t, bytes.Equal(body, lastCopy(t, received, id).Body), id)
		}
	})
}

// startOnSmallDisk limits the size of the database's files. To free space, a server is killed and
// started again, so that only what reached the disk is left.
func startOnSmallDisk(t *testing.T, kind daltest.Kind) (f *harness.Fixture, freeSpace func()) {
	if kind == daltest.SQLite {
		f = start(t, harness.Config{Database: kind})
		limit := func(size string) {
			out, err := exec.CommandContext(t.Context(), "prlimit", "--pid", strconv.Itoa(f.Services[0].PID()), "--fsize="+size+":").CombinedOutput()
			require.NoError(t, err, "prlimit, from util-linux: %s", out)
		}
		limit("5000000")
		return f, func() { limit("unlimited") }
	}
	server := servertest.NewPrivate(t, string(kind))
	if kind == daltest.MySQL {
		server.Config = "loose-innodb_log_file_size = 16M\ninnodb_autoextend_increment = 1" // by default its system file grows by 64 MB
	}
	server.FileLimit = 36 << 20 // the servers' own files must fit
	server.Start()
	return start(t, harness.Config{DB: server.URL}), func() {
		server.Kill()
		server.FileLimit = 0
		server.Start()
	}
}
