package amqpbroker

import (
	"net/url"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
)

// A URL that is accepted still names the same login, and an error never quotes it. Nothing is dialled.
func FuzzNodeURL(f *testing.F) {
	f.Add("amqp://user:hunter2@broker.invalid:5672/a%2Fb?heartbeat=0&channel_max=9")
	f.Add("amqps://user:hunter2/x@broker.invalid")
	f.Fuzz(func(t *testing.T, raw string) {
		node, err := parseNode(raw, false)
		if err != nil {
			require.NotContains(t, err.Error(), "hunter2")
			return
		}
		before, err := amqp.ParseURI(raw)
		require.NoError(t, err)
		after, err := amqp.ParseURI(node.URL)
		require.NoError(t, err)
		require.Equal(t, []string{before.Host, before.Username, before.Password, before.Vhost}, []string{after.Host, after.Username, after.Password, after.Vhost})
		parsed, err := url.Parse(node.URL)
		require.NoError(t, err)
		require.False(t, parsed.Query().Has("heartbeat"))
	})
}
