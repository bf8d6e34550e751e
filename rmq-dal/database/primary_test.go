package database

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAStandbyGetsAboutOneLoginASecondHoweverManyCallsFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logins atomic.Int64
		p := &primary{dialect: postgres{}, logger: slog.New(slog.DiscardHandler), logins: t.Context(), fault: errReadOnly}
		p.hosts = []host{{connect: func(context.Context, use) (session, server, error) {
			logins.Add(1)
			return nil, server{}, errReadOnly
		}}}
		go p.awaitPrimary(t.Context())
		for range 1000 {
			time.Sleep(time.Minute / 1000)
			_, err := connector{p, forWrites}.Connect(t.Context())
			require.ErrorIs(t, err, errReadOnly)
		}
		require.InDelta(t, 60, logins.Load(), 3)
	})
}
