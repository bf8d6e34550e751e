package deploy

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func TestServiceAndConsumerOutliveTheirClusterNode(t *testing.T) {
	t.Parallel()
	nodes := servertest.StartCluster(t, 3)
	// Only the first node can be reached at first, so it gets the publisher, the consumer and the queue's leader.
	spares := []*servertest.Link{servertest.NewLink(t, nodes[1].URL), servertest.NewLink(t, nodes[2].URL)}
	for _, spare := range spares {
		spare.Cut()
	}
	f := harness.Own(t, harness.Config{AMQP: []string{nodes[0].URL, spares[0].URL, spares[1].URL}})
	f.Declare(rmq.Queue{Name: "orders", AckTimeout: rmq.Duration(5 * time.Second)})
	f.Consume("orders", nil)
	f.Await(rmq.Done, f.Send(rmq.Message{Queue: "orders"}))
	require.Regexp(t, `quorum\s+\[(rabbitmq\S*@localhost,? ?){3}\]`, nodes[1].Control("list_queues", "type", "members"))
	for _, spare := range spares {
		spare.Restore()
	}

	// With the third node frozen the queue cannot elect a leader, so the service is sure to reach the second before it has one.
	var ids []string
	send := func() { ids = append(ids, f.Send(rmq.Message{Queue: "orders"})) }
	thaw := nodes[2].Freeze()
	send()
	nodes[0].Kill()
	second, err := url.Parse(spares[0].URL)
	require.NoError(t, err)
	awaitLog(t, f.Services[0], `"broker is ready","broker":"`+second.Host)
	for range 300 {
		send()
	}
	thaw()
	send()
	f.Await(rmq.Done, ids...)
	assert.Zero(t, strings.Count(f.Logs(), `"event":"refused"`), "the election of a new leader costs no attempt")
}
