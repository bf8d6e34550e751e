package sdk_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
)

func TestCopiedDatabaseAnswersOnlyFromTheMarkersThatItHas(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		original := a.barrier(a.Client, rmq.BarrierConfig{})
		before := a.mustPay(original, 1)
		staging := a.neighbour()
		staging.migrate(a.dialect.DDL())
		staging.exec(fmt.Sprintf("INSERT INTO rmq_barrier_tag VALUES (1, '%s')", a.column("SELECT tag FROM rmq_barrier_tag")[0]))
		staging.exec(fmt.Sprintf("INSERT INTO rmq_barrier VALUES ('%s', '%s', 1, 0)", original.name, before))
		copied := staging.barrier(a.Client, rmq.BarrierConfig{Producer: original.name})
		after := a.mustPay(original, 2)

		require.Equal(t, yes, copied.answer(a.checkBack(original.name, before, secret, time.Now())).Body.String())
		require.Equal(t, http.StatusMisdirectedRequest, copied.answer(a.checkBack(original.name, after, secret, time.Now())).Code)
		require.Equal(t, http.StatusMisdirectedRequest, original.answer(a.checkBack(original.name, staging.mustPay(copied, 3), secret, time.Now())).Code)
	})
}
