package admin_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

func TestOnlyWhoMayProduceAsAProducerSendsOrDecidesInItsName(t *testing.T) {
	r := onSQLite(t)
	queue, producer := r.queue("credits"), r.signedProducer("payments")
	owner := r.token("owner", r.role([]string{queue, producer}, spec.Produce))
	other := r.token("other", r.role([]string{queue}, spec.Produce))
	send := func(token string) *rmqpb.SendRequest {
		return &rmqpb.SendRequest{Token: token, ConsumerQueue: queue, Producer: producer, MessageBody: []byte("x")}
	}
	refused(t, spec.Forbidden, r.rmq.CreatePreMessage, send(other))
	refused(t, spec.Forbidden, r.rmq.SaveAndSendMessage, send(other))

	id := must(t, r.rmq.CreatePreMessage, send(owner)).MessageId
	refused(t, spec.Forbidden, r.rmq.CancelMessage, &rmqpb.MessageRequest{Token: other, MessageId: id})
	refused(t, spec.Forbidden, r.rmq.ConfirmAndSendMessage, &rmqpb.MessageRequest{Token: other, MessageId: id})
	require.Equal(t, "ready", must(t, r.rmq.ConfirmAndSendMessage, &rmqpb.MessageRequest{Token: owner, MessageId: id}).State)
}
