package rpcserver

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cloudwego/gopkg/protocol/thrift"
	"github.com/cloudwego/gopkg/protocol/ttheader"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

type badRequest struct {
	method string
	args   []byte
	code   spec.Code
	says   string
}

func badRequests() map[string]badRequest {
	items := func(value ...[]byte) []byte { return request(fieldOf(thrift.LIST, 2, value...)) }
	headers := func(value ...[]byte) []byte { return fieldOf(thrift.MAP, 10, value...) }
	nested := structOf()
	for range 100 {
		nested = structOf(fieldOf(thrift.STRUCT, 50, nested))
	}
	const send, malformed = "saveAndSendMessage", "not well-formed"
	return map[string]badRequest{
		"huge list":              {"batch", items(listOf(thrift.STRUCT, math.MaxInt32)), spec.TooLarge, "items has 2147483647 entries; the limit is 1000"},
		"huge map":               {send, request(headers(mapOf(thrift.STRING, thrift.STRING, math.MaxInt32))), spec.TooLarge, "headers has"},
		"huge string":            {send, request(fieldOf(thrift.STRING, 3, number(math.MaxInt32))), spec.Invalid, malformed},
		"negative string":        {send, request(fieldOf(thrift.STRING, 3, number(-1))), spec.Invalid, malformed},
		"negative list":          {"batch", items(listOf(thrift.STRUCT, -1)), spec.Invalid, malformed},
		"list shorter than said": {"batch", items(listOf(thrift.STRUCT, 1000)), spec.Invalid, malformed},
		"huge map disguised as bytes": {"batch", items(listOf(thrift.BYTE, 17), structOf(fieldOf(thrift.STRUCT, 1,
			structOf(headers(mapOf(thrift.STRING, thrift.STRING, math.MaxInt32))))), make([]byte, 3)), spec.Invalid, "items does not have the type"},
		"wrong field type": {send, request(fieldOf(thrift.I32, 3, number(1))), spec.Invalid, "message_body does not have the type"},
		"repeated field":   {send, request(fieldOf(thrift.STRING, 5, text("a")), fieldOf(thrift.STRING, 5, text("b"))), spec.Invalid, "key is given twice"},
		"empty entries":    {"batch", items(listOf(thrift.STRUCT, 1000), make([]byte, 1000)), spec.Invalid, "mostly empty"},
		"no argument":      {send, structOf(), spec.Invalid, "request is required"},
		"no inner struct":  {"declareQueue", request(), spec.Invalid, "queue is required"},
		"no arguments":     {send, nil, spec.Invalid, malformed},
		"trailing bytes":   {send, append(request(), 1), spec.Invalid, malformed},
		"deep nesting":     {send, request(fieldOf(thrift.STRUCT, 50, nested)), spec.Invalid, malformed},
		"unknown type":     {send, request(fieldOf(thrift.LIST, 50, listOf(-100, 0))), spec.Invalid, malformed},
		"huge unknown list": {
			send, request(fieldOf(thrift.LIST, 50, listOf(thrift.STRUCT, math.MaxInt32))), spec.Invalid, malformed,
		},
	}
}

func TestBadRequestGetsItsCodeAndTheConnectionStaysUsable(t *testing.T) {
	t.Parallel()
	f := start(t, Config{}, handler{})
	for name, bad := range badRequests() {
		t.Run(name, func(t *testing.T) {
			p := f.connect(t)
			p.send(framed(bad.method, bad.args))
			refusal := p.reply()
			require.NotNil(t, refusal)
			assert.EqualValues(t, bad.code, refusal.Code)
			assert.Contains(t, refusal.Message, bad.says)
			p.confirm()
		})
	}
	assert.EqualValues(t, 2, testutil.ToFloat64(f.metrics.refused.WithLabelValues("TOO_LARGE")))
	f.awaitHeld(t, nothing)
}

func withTTHeader(size int, payload []byte) []byte {
	header := binary.BigEndian.AppendUint32(nil, ttheader.TTHeaderMagic)
	header = binary.BigEndian.AppendUint16(append(header, number(sequence)...), uint16(size/word))
	return withLength(slices.Concat(header, make([]byte, size), payload))
}

func foreignBytes() map[string][]byte {
	good := call("confirmAndSendMessage", request())
	return map[string][]byte{
		"gRPC":                    []byte("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"),
		"HTTP":                    []byte("GET / HTTP/1.1\r\nHost: rmq\r\n\r\n"),
		"Kitex protobuf":          withLength(append([]byte{0x90}, good[1:]...)),
		"mesh header":             append([]byte{0xff, 0xaf, 0, 4}, good...),
		"non-strict binary":       withLength(slices.Concat(text("batch"), []byte{1}, number(sequence), request())),
		"a reply":                 withLength(thrift.Binary.AppendMessageBegin(nil, "batch", thrift.REPLY, 1)),
		"frame of zero":           append(number(0), good...),
		"frame shorter than its":  append(number(10), good...),
		"huge method name":        slices.Concat(number(100), good[:word], number(math.MaxInt32)),
		"huge unframed name":      slices.Concat(good[:word], number(math.MaxInt32)),
		"two lengths that differ": withTTHeader(word, append(number(math.MaxInt32), good...)),
	}
}

func TestForeignBytesEndTheConnection(t *testing.T) {
	t.Parallel()
	f := start(t, Config{}, handler{})
	for name, data := range foreignBytes() {
		t.Run(name, func(t *testing.T) {
			p := f.connect(t)
			p.send(data)
			p.awaitClose()
		})
	}
	f.connect(t).confirm()
}

// It measures the whole process, so it does not run in parallel.
func TestSmallRequestsAllocateLittleWhateverTheyClaim(t *testing.T) {
	f := start(t, Config{}, handler{})
	inputs := foreignBytes()
	for name, bad := range badRequests() {
		inputs[name] = framed(bad.method, bad.args)
		inputs[name+", unframed"] = call(bad.method, bad.args)
	}
	inputs["largest frame, cut short"] = slices.Concat(number(maxFrame-word), call("batch", make([]byte, 2*smallFrame)))
	inputs["huge frame, cut short"] = slices.Concat(number(math.MaxInt32), call("batch", nil))
	for name, data := range inputs {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		f.exchange(t, data)
		runtime.ReadMemStats(&after)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(512<<10), name)
	}
}

// exchange sends data, ends its side of the connection, and returns all that comes back.
func (f fixture) exchange(t *testing.T, data []byte) []byte {
	p := f.connect(t)
	defer p.Close()
	_, _ = p.Write(data) // the server may hang up first
	_ = p.Conn.(interface{ CloseWrite() error }).CloseWrite()
	reply, err := io.ReadAll(p)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	return reply
}

func TestUnframedClientIsToldWhatToChange(t *testing.T) {
	t.Parallel()
	reply := start(t, Config{}, handler{}).exchange(t, call("confirmAndSendMessage", request()))
	assert.Contains(t, errorIn(t, reply).Message, "use TFramedTransport")
}

func TestLongTTHeaderIsTooLarge(t *testing.T) {
	t.Parallel()
	reply := start(t, Config{}, handler{}).exchange(t, withTTHeader(100_000, call("confirmAndSendMessage", request())))
	header, err := ttheader.DecodeFromBytes(t.Context(), reply)
	require.NoError(t, err)
	assert.Equal(t, &rmqpb.RmqError{Code: "TOO_LARGE", Message: "the TTHeader is 100000 bytes; the limit is 4096"}, errorIn(t, reply[header.HeaderLen:]))
}

func TestFieldsFromANewerIDLAreSkipped(t *testing.T) {
	t.Parallel()
	p := start(t, Config{}, handler{}).connect(t)
	p.send(framed("confirmAndSendMessage", request(
		fieldOf(thrift.MAP, 30, mapOf(thrift.I16, thrift.SET, 1), []byte{0, 1}, listOf(thrift.STRUCT, 1), structOf(fieldOf(thrift.BYTE, 1, []byte{1}))),
		fieldOf(thrift.STRING, -5, text("new")),
		fieldOf(thrift.STRING, 2, text("m")),
	)))
	assert.Nil(t, p.reply())
}

func TestPipelinedAndSplitRequestsAreEachAnswered(t *testing.T) {
	t.Parallel()
	p := start(t, Config{}, handler{}).connect(t)
	stream := slices.Concat(sendOf(10), sendOf(3*smallFrame), framed("batch", nil), sendOf(smallFrame-100), sendOf(10))
	for part := range slices.Chunk(stream, 7) {
		p.send(part)
	}
	for _, refused := range []bool{false, false, true, false, false} {
		assert.Equal(t, refused, p.reply() != nil)
	}
}

func TestFullestAndDensestValidBatchesPass(t *testing.T) {
	t.Parallel()
	c := start(t, Config{}, handler{}).client(t)
	name, short := strings.Repeat("n", spec.MaxName), strings.Repeat("s", spec.MaxShortText)
	fullest := &rmqpb.SendRequest{
		MessageBody: make([]byte, spec.MaxRequestBytes/spec.MaxItems-2*spec.MaxHeaders), Headers: map[string]string{},
		MessageId: strings.Repeat("i", spec.MaxID), Key: strings.Repeat("k", spec.MaxKey),
		Topic: name, Producer: name, RoutingKey: short, ContentType: short, Delay: 1,
	}
	for i := range spec.MaxHeaders {
		fullest.Headers[fmt.Sprintf("%02d", i)] = ""
	}
	reply, err := c.Batch(t.Context(), &rmqpb.BatchRequest{Items: slices.Repeat([]*rmqpb.BatchItem{{CreatePreMessage: fullest}}, spec.MaxItems)})
	require.NoError(t, err)
	assert.Len(t, reply.Results, spec.MaxItems)

	densest := structOf(fieldOf(thrift.STRUCT, 1, structOf(
		fieldOf(thrift.STRING, 2, text("q")), fieldOf(thrift.STRING, 3, text("b")),
		fieldOf(thrift.MAP, 10, mapOf(thrift.STRING, thrift.STRING, 1), text("h"), text("")),
	)))
	_, err = inspect(request(fieldOf(thrift.LIST, 2, listOf(thrift.STRUCT, spec.MaxItems), bytes.Repeat(densest, spec.MaxItems))), allMethods(t)["batch"].args)
	assert.NoError(t, err)
}

func TestOverBudgetIsUnavailableWhileSmallCallsGoOn(t *testing.T) {
	t.Parallel()
	const size, fit = 300_000, 4 // with half of the reserve
	gate := newGate()
	f := start(t, Config{Budget: 1_000_000}, handler{onSend: gate.hold})
	var held []peer
	for range fit {
		held = append(held, f.connect(t))
		held[len(held)-1].send(sendOf(size))
		<-gate.entered
	}
	p := f.connect(t)
	for range 10 * fit {
		p.send(sendOf(size))
		require.EqualValues(t, spec.Unavailable, p.reply().Code)
		p.confirm()
	}
	close(gate.open)
	for _, p := range held {
		assert.Nil(t, p.reply())
	}
	f.awaitHeld(t, nothing)
	p.send(sendOf(size))
	assert.Nil(t, p.reply())
}

func TestSlowUploadsDoNotShutOutMergedCalls(t *testing.T) {
	t.Parallel()
	const uploads = 2
	large := sendOf(2 * mergedFrame)
	f := start(t, Config{Budget: uploads * len(large), SlowAfter: testTimeout}, handler{})
	for range uploads {
		f.connect(t).send(large[:len(large)-1])
	}
	f.awaitHeld(t, func(held int64) bool { return held == f.budget.Size() })
	p := f.connect(t)
	p.send(sendOf(mergedFrame))
	require.EqualValues(t, spec.Unavailable, p.reply().Code)
	for _, size := range []int{2 * smallFrame, 1 << 20} {
		p.send(sendOf(size))
		assert.Nil(t, p.reply())
	}
}

func TestSmallCallsAreBoundedToo(t *testing.T) {
	t.Parallel()
	gate := newGate()
	defer close(gate.open)
	f := start(t, Config{Budget: 3000}, handler{onSend: gate.hold})
	f.connect(t).send(sendOf(4000))
	<-gate.entered
	p := f.connect(t)
	p.send(sendOf(4000))
	assert.EqualValues(t, spec.Unavailable, p.reply().Code)
}

func TestUnfinishedRequestHoldsOnlyAMultipleOfWhatItSent(t *testing.T) {
	t.Parallel()
	const sent = 100_000
	f := start(t, Config{}, handler{})
	p := f.connect(t)
	p.send(sendOf(spec.MaxBody)[:sent])
	f.awaitHeld(t, func(held int64) bool { return held >= sent })
	assert.LessOrEqual(t, f.budget.Used(), int64(growth*sent))
	require.NoError(t, p.Close())
	f.awaitHeld(t, nothing)
}

func TestStalledOrTricklingSenderIsCutOff(t *testing.T) {
	t.Parallel()
	f := start(t, Config{StallTimeout: 200 * time.Millisecond}, handler{})
	begun := sendOf(spec.MaxBody)[:spec.MaxBody/2]
	stalled, trickling := f.connect(t), f.connect(t)
	_, _ = stalled.Write(begun)
	_, err := trickling.Write(begun)
	for err == nil {
		time.Sleep(10 * time.Millisecond)
		_, err = trickling.Write([]byte{0})
	}
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	stalled.awaitClose()
	f.awaitHeld(t, nothing)
}

func TestUnreadReplyCountsAgainstTheBudget(t *testing.T) {
	t.Parallel()
	f := start(t, Config{}, handler{})
	p := f.connect(t)
	p.send(framed("receiveMessages", request(fieldOf(thrift.I32, 3, number(32)))))
	f.awaitHeld(t, func(held int64) bool { return held >= 32<<20 })
	require.NoError(t, p.Close())
	f.awaitHeld(t, nothing)
}
