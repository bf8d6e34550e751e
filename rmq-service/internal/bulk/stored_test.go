package bulk

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAStoredRequestKeepsItsFormat(t *testing.T) {
	t.Parallel()
	const filter = `{"id":"m","key":"k","queue":"q","topic":"t","state":"dead",` +
		`"from":"2026-01-01T00:00:00Z","to":"2026-01-02T00:00:00Z","reason_group":"error #"}`
	const stored = `{"action":"replay","limit":200000,"rate":2.5,"reason":"fixed","total":{"value":100000,"capped":true},` +
		`"query":{"filter":` + filter + `,"scope":{"permission":"operate","patterns":["q*"]},"states":["dead"],"as_of":1767400000000}}`
	var r request
	require.NoError(t, json.Unmarshal([]byte(stored), &r))
	require.JSONEq(t, stored, string(encode(r)))
	require.Equal(t, "replay of 100000+ messages in the states [dead] matching "+filter+", unchanged since 2026-01-03T00:26:40Z, at most 200000: fixed", r.String())
}
