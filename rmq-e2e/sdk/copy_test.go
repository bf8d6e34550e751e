package sdk_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
)

func TestCopiedDatabase(t *testing.T) {
	promises(t, map[string]func(*world){"AnswersOnlyFromTheMarkersThatItHas": copyAnswersOnlyFromItsMarkers})
}

func copyAnswersOnlyFromItsMarkers(w *world) {
	original := w.barrier(w.client, rmq.BarrierConfig{})
	before := w.mustPay(original, 1)
	staging := w.neighbour()
	staging.migrate(w.dialect.DDL())
	staging.exec(fmt.Sprintf("INSERT INTO rmq_barrier_tag VALUES (1, '%s')", w.column("SELECT tag FROM rmq_barrier_tag")[0]))
	staging.exec(fmt.Sprintf("INSERT INTO rmq_barrier VALUES ('%s', '%s', 1, 0)", original.name, before))
	copied := staging.barrier(w.client, rmq.BarrierConfig{Producer: original.name})
	after := w.mustPay(original, 2)

	require.Equal(w, yes, copied.answer(w.checkBack(original.name, before, secret, time.Now())).Body.String())
	require.Equal(w, http.StatusMisdirectedRequest, copied.answer(w.checkBack(original.name, after, secret, time.Now())).Code)
	require.Equal(w, http.StatusMisdirectedRequest, original.answer(w.checkBack(original.name, staging.mustPay(copied, 3), secret, time.Now())).Code)
}
