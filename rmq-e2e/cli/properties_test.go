package cli

import (
	"testing"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

func TestPropertiesAreSentAndShown(t *testing.T) {
	s := newShell(t)
	s.run("queue declare q")
	s.run("message send --queue q --id m --body x --priority 7 --correlation-id order-7 --reply-to replies --type order.paid --content-encoding utf-8")
	want := rmq.Properties{Priority: 7, CorrelationID: "order-7", ReplyTo: "replies", Type: "order.paid", ContentEncoding: "utf-8"}
	require.Equal(t, want, decode[admin.Page[admin.Content]](s, "message receive q").Items[0].Properties)
	require.Equal(t, want, decode[admin.Exported](s, "message export").Properties)
	require.Regexp(t, `Encoding:? +utf-8\nType:? +order.paid\nPriority:? +7\nCorrelation:? +order-7\nReply to:? +replies\n`, s.run("message get m"))
	s.fails(2, "priority must be", "message send --queue q --body x --priority 256")
}
