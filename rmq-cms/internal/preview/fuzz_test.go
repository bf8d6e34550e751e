package preview

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

// Laying out JSON changes nothing but the white space between its tokens.
func FuzzJSONKeepsItsTokens(f *testing.F) {
	f.Add([]byte(`{"a\"": [1.0, { }, [], "b: c"], "": null}`))
	f.Add([]byte("\xff"))
	f.Fuzz(func(t *testing.T, body []byte) {
		preview := Of(body)
		require.LessOrEqual(t, preview.Shown, len(body))
		if preview.Kind != JSON {
			return
		}
		var shown []byte
		for _, span := range preview.Spans {
			shown = append(shown, span.Text...)
		}
		var want, got bytes.Buffer
		require.NoError(t, json.Compact(&want, body))
		require.NoError(t, json.Compact(&got, shown))
		require.Equal(t, want.String(), got.String())
	})
}
