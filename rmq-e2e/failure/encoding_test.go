package failure_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

func TestTheServiceKeepsTextOnSQLASCIIAndOverALatin1Connection(t *testing.T) {
	t.Parallel()
	const text = "Köln订单😀"
	for _, db := range []string{daltest.EncodedURL(t, "SQL_ASCII"), daltest.URL(t, daltest.MySQL) + "?character_set_connection=latin1"} {
		f := harness.Own(t, harness.Config{DB: db})
		f.Send(rmq.Message{ID: text, Queue: f.Declare(rmq.Queue{Name: text}), Key: text, Body: []byte(text)})
		f.Services[0].Crash() // so that it must read the message back
		got := f.Pull(text, 1)
		require.Equal(t, []string{text, text}, []string{got[0].ID, got[0].Key})
	}
}
