package upgrade

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

const (
	adminPassword = "the admin's password"
	userPassword  = "the password of mei"
	checkSecret   = "the secret of the checks"
	// inUTC makes the API write its times alike on every machine.
	inUTC = "TZ=UTC"
)

// recording is what goes with a dump.
type recording struct {
	At time.Time
	// Tokens holds the secrets of the tokens admin, shop and revoked, and of a session.
	Tokens map[string]string
	// IDs holds the ids that the release made, by the part that they play.
	IDs map[string]string
	// Replies holds what the release's HTTP API said, by path.
	Replies map[string]json.RawMessage
	// Tracked and Untracked are the RabbitMQ queues that are done on the consumer and on the broker.
	Tracked, Untracked brokerQueue
}

type brokerQueue struct {
	Name      string
	Arguments amqp.Table
	Copies    []brokerCopy
}

// brokerCopy has its headers apart by type, which JSON would lose.
type brokerCopy struct {
	MessageID, ContentType, Body string
	Texts                        map[string]string
	Numbers                      map[string]int64
}

// call uses the HTTP API.
func call(f *harness.Fixture, token, method, path, body string) (status int, reply []byte) {
	f.Helper()
	request, err := http.NewRequestWithContext(f.Context(), method, f.URL()+"/api/v1"+path, bytes.NewBufferString(body))
	require.NoError(f, err)
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(f, err)
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	require.NoError(f, err)
	return response.StatusCode, reply
}

// answer holds the fields of the API's replies that these tests read.
type answer struct {
	ID, Secret, Token, State string
	Changed                  int
}

// administer makes a call as the admin, which must succeed.
func administer(f *harness.Fixture, method, path, body string) (a answer) {
	f.Helper()
	status, reply := call(f, f.Token, method, path, body)
	require.Less(f, status, http.StatusMultipleChoices, "%s %s: %s", method, path, reply)
	if len(reply) > 0 {
		require.NoError(f, json.Unmarshal(reply, &a))
	}
	return a
}
