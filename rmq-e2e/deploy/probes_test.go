package deploy

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func awaitStatus(t *testing.T, p *harness.Process, path string, want int) {
	t.Helper()
	require.Eventually(t, func() bool {
		status, _ := p.Get(path)
		return status == want
	}, harness.Timeout, harness.Poll, "%s of %s never answered %d", path, p, want)
}

func TestReadinessFollowsTheDatabaseAndIgnoresTheBroker(t *testing.T) {
	t.Parallel()
	shared := servertest.SharedBroker(t)
	broker, database := servertest.NewLink(t, shared.URL), servertest.NewLink(t, daltest.URL(t, daltest.Postgres))
	broker.Cut()
	f := harness.Own(t, harness.Config{Services: 1, DB: database.URL, AMQP: []string{broker.URL}})
	service, queue := f.Services[0], f.Declare(rmq.Queue{})
	id := f.Send(rmq.Message{Queue: queue})
	awaitLog(t, service, "cannot connect to the broker")
	awaitStatus(t, service, "/readyz", http.StatusOK)

	database.Cut()
	awaitStatus(t, service, "/readyz", http.StatusServiceUnavailable)
	awaitStatus(t, service, "/healthz", http.StatusOK)

	database.Restore()
	awaitStatus(t, service, "/readyz", http.StatusOK)
	broker.Restore()
	f.Await(rmq.Sent, id)
}
