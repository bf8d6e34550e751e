package servertest

import (
	"bytes"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/Shopify/toxiproxy/v2/toxics"
	"github.com/stretchr/testify/require"
)

var registerCommitCutter sync.Once

// CutAtCommit closes each connection to a database once it has carried a COMMIT, so that the
// transaction commits and its client never hears. It returns how often that has happened.
func (l *Link) CutAtCommit() (cuts func() int64) {
	l.t.Helper()
	registerCommitCutter.Do(func() { toxics.Register("commit", new(commitCutter)) })
	added, err := l.proxy.Toxics.AddToxicJson(strings.NewReader(`{"type": "commit", "stream": "upstream"}`))
	require.NoError(l.t, err)
	return added.Toxic.(*commitCutter).cuts.Load
}

type commitCutter struct{ cuts atomic.Int64 }

// Pipe implements toxics.Toxic.
func (c *commitCutter) Pipe(stub *toxics.ToxicStub) {
	for {
		select {
		case <-stub.Interrupt:
			return
		case chunk := <-stub.Input:
			if chunk == nil {
				stub.Close()
				return
			}
			// In both PostgreSQL's and MySQL's protocol, the statement's text ends its packet.
			commits := bytes.HasSuffix(chunk.Data, []byte("commit\x00")) || bytes.HasSuffix(chunk.Data, []byte("COMMIT"))
			stub.Output <- chunk
			if commits {
				c.cuts.Add(1)
				stub.Close()
				return
			}
		}
	}
}
