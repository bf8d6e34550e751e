package failure_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

func TestTheServiceKeepsTextOnSQLASCIIAndOverALatin1Connection(t *testing.T) {
	t.Parallel()
	const text = "Köln订单😀"
	for _, db := range []string{daltest.EncodedURL(t, "SQL_ASCII"), daltest.URL(t, daltest.MySQL) + "?character_set_connection=latin1"} {
		system := harness.Start(t, harness.Config{DB: db})
		client := system.Client(t)
		_, err := client.DeclareQueue(t.Context(), rmq.Queue{Name: text})
		require.NoError(t, err)
		_, err = client.Send(t.Context(), rmq.Message{ID: text, Queue: text, Key: text, Body: []byte(text)})
		require.NoError(t, err)
		system.Services[0].Crash() // so that it must read the message back
		got, err := client.Receive(t.Context(), text, 1, time.Second)
		require.NoError(t, err)
		require.Len(t, got, 1)
		require.Equal(t, []string{text, text}, []string{got[0].ID, got[0].Key})
	}
}
