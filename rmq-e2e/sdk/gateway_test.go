package sdk_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
)

func TestABarrierIsCheckedThroughAGateway(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		p := &producer{}
		gateway := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if assert.Equal(t, "Bearer opens-the-gateway", r.Header.Get("Authorization")) {
				p.ServeHTTP(w, r)
			}
		}))
		t.Cleanup(gateway.Close)
		var err error
		p.anyBarrier, err = a.pool.newBarrier(t.Context(), a.Client, rmq.BarrierConfig{
			Producer: rmq.NewID(), CheckURL: "http://" + gateway.Listener.Addr().String(), CheckAfter: time.Millisecond, CheckTimeout: time.Minute,
			Secret: rmq.NewSigningSecret(), SecretHeaders: map[string]string{"Authorization": "Bearer opens-the-gateway"},
		})
		require.NoError(t, err)
		gateway.Start()

		undone, _ := a.addAndUndo(p)
		a.Await(rmq.Cancelled, undone...) // which only a check-back can do
	})
}
