package rpcserver

import (
	"testing"
	"time"

	"github.com/cloudwego/gopkg/protocol/thrift"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
)

func TestStalledUploadGivesWayAndItsConnectionStaysUsable(t *testing.T) {
	t.Parallel()
	large := sendOf(2 * mergedFrame)
	last := len(large) - 1
	f := start(t, Config{Budget: 2 * len(large), SlowAfter: time.Nanosecond}, handler{})
	stalled := []peer{f.connect(t), f.connect(t)}
	for _, p := range stalled {
		p.send(large[:last])
	}
	f.awaitHeld(t, func(held int64) bool { return held == f.budget.Size() })

	prompt := f.connect(t)
	prompt.send(sendOf(mergedFrame))
	require.Nil(t, prompt.reply())

	var outcomes []*rmqpb.RmqError
	for _, p := range stalled {
		p.send(large[last:])
		outcomes = append(outcomes, p.reply())
		p.confirm()
	}
	assert.ElementsMatch(t, []*rmqpb.RmqError{nil, wire.EncodeError(errTooSlow)}, outcomes)
	f.awaitHeld(t, nothing)
}

func TestUnreadReplyGivesWay(t *testing.T) {
	t.Parallel()
	f := start(t, Config{Budget: 8 << 20, SlowAfter: time.Nanosecond}, handler{})
	deaf, prompt := f.connect(t), f.connect(t)
	deaf.send(framed("receiveMessages", request(fieldOf(thrift.I32, 3, number(32)))))
	_, err := deaf.Read(make([]byte, 64)) // the reply has begun
	require.NoError(t, err)
	f.awaitHeld(t, func(held int64) bool { return held >= 32<<20 })
	prompt.confirm()
	deaf.awaitClose()
	f.awaitHeld(t, nothing)
}

func TestSurplusConnectionReplacesAStalledSender(t *testing.T) {
	t.Parallel()
	f := start(t, Config{MaxConns: 1}, handler{})
	stalled := f.connect(t)
	stalled.send(sendOf(4 * smallFrame)[:2*smallFrame])
	f.awaitHeld(t, func(held int64) bool { return held > 0 })
	f.connect(t).confirm()
	stalled.awaitClose()
}
