package admin_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

func TestOnlyWhoMayProduceAsAProducerSendsOrDecidesInItsName(t *testing.T) {
	f := onSQLite(t)
	queue, producer := f.Declare(rmq.Queue{Name: "credits"}), signedProducer(f, "payments")
	owner := f.NewToken("owner", f.NewRole([]string{queue, producer}, spec.Produce))
	other := f.NewToken("other", f.NewRole([]string{queue}, spec.Produce))
	send := func(token string) *rmqpb.SendRequest {
		return &rmqpb.SendRequest{Token: token, ConsumerQueue: queue, Producer: producer, MessageBody: []byte("x")}
	}
	harness.Refused(t, spec.Forbidden, f.RMQ.CreatePreMessage, send(other))
	harness.Refused(t, spec.Forbidden, f.RMQ.SaveAndSendMessage, send(other))

	id := harness.Must(t, f.RMQ.CreatePreMessage, send(owner)).MessageId
	harness.Refused(t, spec.Forbidden, f.RMQ.CancelMessage, &rmqpb.MessageRequest{Token: other, MessageId: id})
	harness.Refused(t, spec.Forbidden, f.RMQ.ConfirmAndSendMessage, &rmqpb.MessageRequest{Token: other, MessageId: id})
	require.Equal(t, "ready", harness.Must(t, f.RMQ.ConfirmAndSendMessage, &rmqpb.MessageRequest{Token: owner, MessageId: id}).State)
}
