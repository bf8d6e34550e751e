package failure_test

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cloudwego/gopkg/protocol/thrift"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/rpcserver"
)

const (
	// callers is ten times as many requests of 4 MiB as the service admits at once.
	callers     = 10 * rpcserver.DefaultBudget / spec.MaxBody
	memoryLimit = 500e6
	// callTimeout is when the service gives up on a call that it has admitted.
	callTimeout = 8 * time.Second
)

// The floods use every core, so they run one after another, before the parallel tests.
func TestOverloadIsRefusedInBoundedMemory(t *testing.T) {
	for _, kind := range daltest.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			f := start(t, harness.Config{Database: kind, Broker: harness.UsualBroker})
			queue := f.Declare(rmq.Queue{})
			result := flood(f, batchFrame(f, queue, 1, spec.MaxBody), 1)
			requireRecovery(f, queue, result)
		})
	}
	t.Run("small messages", func(t *testing.T) {
		f := start(t, harness.Config{})
		queue := f.Declare(rmq.Queue{})
		result := flood(f, batchFrame(f, queue, spec.MaxItems, 100), 1)
		requireRecovery(f, queue, result)
	})
}

func TestOneCommitOfManyLargeMessagesDoesNotHoldThemAll(t *testing.T) {
	t.Parallel()
	const count = 40
	f := start(t, harness.Config{Database: daltest.SQLite})
	queue, body := f.Declare(rmq.Queue{Name: "large"}), make([]byte, spec.MaxBody)
	var ids []string
	for range count {
		ids = append(ids, f.Send(rmq.Message{Queue: queue, Body: body}))
	}
	f.Services[0].Crash() // for a fresh peak
	before := peakMemory(f)
	f.Ack(ids...)
	assert.Less(t, peakMemory(f)-before, float64(count*spec.MaxBody))
}

func TestStalledDatabaseIsRefusedInBoundedMemory(t *testing.T) {
	harness.Each(t, func(t *testing.T, kind daltest.Kind) {
		url, stall := stallable(t, kind)
		f := start(t, harness.Config{DB: url})
		queue := f.Declare(rmq.Queue{})
		before := f.SendMany(1, rmq.Message{Queue: queue})

		resume := stall()
		result := flood(f, batchFrame(f, queue, 1, spec.MaxBody), 0)
		assert.Empty(t, result.stored)
		resume()

		result.stored = before
		requireRecovery(f, queue, result)
	})
}

// stallable returns a database that can be made to stop answering. SQLite stalls on another process's write lock.
func stallable(t *testing.T, kind daltest.Kind) (url string, stall func() (resume func())) {
	url = daltest.URL(t, kind)
	if kind == daltest.SQLite {
		return url, func() func() {
			tx, err := daltest.Connect(t, url).BeginTx(t.Context(), nil)
			require.NoError(t, err)
			return func() { require.NoError(t, tx.Rollback()) }
		}
	}
	link := servertest.NewLink(t, url)
	return link.URL, func() func() {
		link.Silence(servertest.ToServer)
		return link.Restore
	}
}

func TestTinyFrameThatClaimsAHugeListIsRefused(t *testing.T) {
	t.Parallel()
	f := start(t, harness.Config{Database: daltest.SQLite})
	args := thrift.Binary.AppendFieldBegin(thrift.Binary.AppendFieldBegin(nil, thrift.STRUCT, 1), thrift.STRING, 1)
	args = thrift.Binary.AppendFieldBegin(thrift.Binary.AppendString(args, f.Token), thrift.LIST, 2)
	reply, err := exchange(f.Addrs()[0], frameOf(thrift.Binary.AppendListBegin(args, thrift.STRUCT, math.MaxInt32)))
	require.NoError(t, err)
	assert.EqualValues(t, spec.TooLarge, reply.Error.Code)
	assert.Less(t, peakMemory(f), memoryLimit)
}

type floodResult struct {
	stored []string
	// refusals holds how long each refused call took.
	refusals []time.Duration
	// hangUps counts the calls that got no reply.
	hangUps atomic.Int64
}

// flood sends one request from all callers, over and over, until the flood has lasted, many were
// refused, and at least mustStore messages were stored.
func flood(f *harness.Fixture, frame []byte, mustStore int) *floodResult {
	var mu sync.Mutex
	result, began := &floodResult{}, time.Now()
	stop := repeat(f, callers, func() bool {
		sent := time.Now()
		reply, err := exchange(f.Addrs()[0], frame)
		if err != nil { // on a busy machine a caller can be so slow that the service hangs up
			return assert.Less(f, result.hangUps.Add(1), int64(callers/2), err)
		}
		outcomes := []*rmqpb.ItemOutcome{{Error: reply.Error}}
		if reply.Error == nil {
			outcomes = reply.Success.Results
		}
		defer time.Sleep(500 * time.Millisecond) // as a client does between attempts
		mu.Lock()
		defer mu.Unlock()
		for _, outcome := range outcomes {
			if outcome.Error != nil {
				result.refusals = append(result.refusals, time.Since(sent))
				return assert.EqualValues(f, spec.Unavailable, outcome.Error.Code, outcome.Error.Message)
			}
			result.stored = append(result.stored, outcome.Receipt.MessageId)
		}
		return true
	})
	require.Eventually(f, func() bool {
		mu.Lock()
		defer mu.Unlock()
		return time.Since(began) > *floodTime && len(result.refusals) > callers/2 && len(result.stored) >= mustStore
	}, *floodTime+harness.Timeout, harness.Poll, "the flood must see many refusals and %d messages stored", mustStore)
	stop()
	return result
}

func requireRecovery(f *harness.Fixture, queue string, result *floodResult) {
	f.Send(rmq.Message{Queue: queue})
	assert.Len(f, f.States(result.stored...), len(result.stored), "a success means that the message is stored")

	slices.Sort(result.refusals)
	median, peak := result.refusals[len(result.refusals)/2], peakMemory(f)
	// The race detector slows the callers too much for their times to mean anything. make overload runs without it.
	assert.True(f, median < callTimeout || harness.UnderRace(), "most calls must be refused without waiting for the timeout")
	assert.Less(f, peak, memoryLimit)
	f.Logf("%d messages stored; %d calls refused, in a median of %s and at most %s; %d hang-ups; peak memory %.0f MB",
		len(result.stored), len(result.refusals), median.Round(time.Millisecond), slices.Max(result.refusals).Round(time.Millisecond),
		result.hangUps.Load(), peak/1e6)
}

// peakMemory is the most that the service has had resident.
func peakMemory(f *harness.Fixture) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", f.Services[0].PID()))
	require.NoError(f, err)
	match := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindStringSubmatch(string(status))
	require.NotNil(f, match)
	n, err := strconv.ParseFloat(match[1], 64)
	require.NoError(f, err)
	return 1024 * n
}

// batchFrame encodes a request once, so that the callers cost the test no memory. Its messages get new ids each time.
func batchFrame(f *harness.Fixture, queue string, count, size int) []byte {
	item := &rmqpb.BatchItem{SaveAndSendMessage: &rmqpb.SendRequest{ConsumerQueue: queue, MessageBody: noise(size)}}
	request := &rmqpb.BatchRequest{Token: f.Token, Items: slices.Repeat([]*rmqpb.BatchItem{item}, count)}
	return frameOf(thrift.FastMarshal(&rmqpb.RmqServiceBatchArgs{Request: request}))
}

func frameOf(args []byte) []byte {
	return thrift.Binary.AppendBinary(nil, append(thrift.Binary.AppendMessageBegin(nil, "batch", thrift.CALL, 1), args...))
}

func exchange(addr string, frame []byte) (reply rmqpb.RmqServiceBatchResult, err error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return reply, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(harness.Timeout))
	if _, err := conn.Write(frame); err != nil {
		return reply, err
	}
	var length uint32
	if err := binary.Read(conn, binary.BigEndian, &length); err != nil {
		return reply, err
	}
	message := make([]byte, length)
	if _, err := io.ReadFull(conn, message); err != nil {
		return reply, err
	}
	_, _, _, at, err := thrift.Binary.ReadMessageBegin(message)
	if err == nil {
		_, err = reply.FastRead(message[at:])
	}
	return reply, err
}

// noise returns bytes that no database can compress.
func noise(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}
