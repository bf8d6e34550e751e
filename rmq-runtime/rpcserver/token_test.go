package rpcserver

import (
	"context"
	"testing"

	"github.com/cloudwego/gopkg/protocol/thrift"
	"github.com/cloudwego/kitex/client"
	kitextransport "github.com/cloudwego/kitex/transport"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

const rightToken = "right"

func guarded(config Config) Config {
	config.Authenticate = func(_ context.Context, token string) error {
		if token != rightToken {
			return spec.Unauthenticated.Errorf("wrong token")
		}
		return nil
	}
	return config
}

func tokenOf(token string) []byte { return fieldOf(thrift.STRING, 1, text(token)) }

func bodyOf(size int) []byte { return fieldOf(thrift.STRING, 3, number(size), make([]byte, size)) }

func sendWith(fields ...[]byte) []byte { return framed("saveAndSendMessage", request(fields...)) }

func TestWrongTokenIsRefusedBeforeItsBodyArrivesAndHoldsNothing(t *testing.T) {
	t.Parallel()
	f := start(t, guarded(Config{}), handler{})
	p, upload := f.connect(t), sendWith(tokenOf("wrong"), bodyOf(spec.MaxBody))
	p.send(upload[:100])
	require.EqualValues(t, spec.Unauthenticated, p.reply().Code)
	p.send(upload[100 : len(upload)-1])
	f.awaitHeld(t, nothing)

	p.send(upload[len(upload)-1:], sendWith(tokenOf(rightToken), bodyOf(spec.MaxBody)))
	assert.Nil(t, p.reply())
}

func TestWrongTokenComesBeforeAnyOtherComplaintInEachFraming(t *testing.T) {
	t.Parallel()
	f := start(t, guarded(Config{}), handler{})
	for _, options := range [][]client.Option{nil, {client.WithTransportProtocol(kitextransport.TTHeader)}} {
		c := f.client(t, options...)
		for token, code := range map[string]spec.Code{"": spec.Unauthenticated, "wrong": spec.Unauthenticated, rightToken: spec.TooLarge} {
			_, err := c.GetMessageStates(t.Context(), &rmqpb.StatesRequest{Token: token, MessageIds: make([]string, spec.MaxItems+1)})
			assert.ErrorIs(t, wire.DecodeError(err), code)
			_, err = c.SaveAndSendMessage(t.Context(), &rmqpb.SendRequest{Token: token, Delay: 1, MessageBody: make([]byte, maxFrame)})
			assert.ErrorIs(t, wire.DecodeError(err), code)
		}
	}
}

func TestTokenMayFollowOtherFieldsButNotALargeBody(t *testing.T) {
	t.Parallel()
	p := start(t, guarded(Config{}), handler{}).connect(t)
	p.send(sendWith(bodyOf(smallFrame/2), tokenOf(rightToken)))
	assert.Nil(t, p.reply())
	p.send(sendWith(bodyOf(smallFrame), tokenOf(rightToken)))
	assert.Equal(t, wire.EncodeError(errLateToken), p.reply())
}

func TestPublicMethodTakesOnlyASmallRequest(t *testing.T) {
	t.Parallel()
	p := start(t, guarded(Config{Public: []string{"saveAndSendMessage"}}), handler{}).connect(t)
	p.send(sendOf(100))
	assert.Nil(t, p.reply())
	p.send(sendOf(smallFrame))
	assert.EqualValues(t, spec.TooLarge, p.reply().Code)
}
