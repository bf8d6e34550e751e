package examples

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

func TestOrdersAreCancelledUnlessPaidAndEachSaleCountsOnce(t *testing.T) {
	t.Parallel()
	type order struct {
		State   string
		TimerID string `json:"timer_id"`
	}
	f, database := startRMQ(t), "DATABASE_URL="+daltest.URL(t, daltest.Postgres)
	start := func(payWithin string) *program {
		p := newProgram(t, f, "orders", "-pay-within", payWithin)
		p.Env = append(p.Env, database)
		p.start(t)
		return p
	}
	shop := start("1h")
	for _, id := range []string{"1", "2", "3", "3"} {
		status, created := call[order](shop, http.MethodPut, "/orders/"+id, `{"item": "tea"}`)
		require.Equal(t, http.StatusOK, status)
		_, paid := call[order](shop, http.MethodPost, "/orders/"+id+"/pay", "")
		require.Equal(t, order{"paid", created.TimerID}, paid)
		f.Until("the timer is called off", func() bool { return f.State(paid.TimerID).Finished() })
		require.Contains(t, []rmq.State{rmq.Discarded, rmq.Cancelled}, f.State(paid.TimerID))
	}
	harness.Until(t, "the sales are counted", func() bool { return f.Tables(t).CountInState("sales", rmq.Done) == 3 })
	_, sold := call[int](shop, http.MethodGet, "/sales/tea", "")
	require.Equal(t, 3, sold)
	status, _ := call[order](shop, http.MethodPut, "/orders/1", `{"item": "coffee"}`)
	require.Equal(t, http.StatusConflict, status)
	shop.Stop()

	shop = start("1ms")
	_, late := call[order](shop, http.MethodPut, "/orders/4", `{"item": "tea"}`)
	f.Await(rmq.Done, late.TimerID)
	status, _ = call[order](shop, http.MethodPost, "/orders/4/pay", "")
	require.Equal(t, http.StatusConflict, status)
	_, late = call[order](shop, http.MethodGet, "/orders/4", "")
	require.Equal(t, "cancelled", late.State)
}
