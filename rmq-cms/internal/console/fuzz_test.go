package console

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// Saving a form that was only opened must not change a binding's headers.
func FuzzHeadersSurviveTheirForm(f *testing.F) {
	f.Add("region", "eu", "a=1\r\nb = 2")
	f.Add("{a=", " b\n", `{"a":"\n"}`)
	f.Fuzz(func(t *testing.T, name, value, typed string) {
		if !utf8.ValidString(name) || !utf8.ValidString(value) || !utf8.ValidString(typed) {
			return // no stored header is
		}
		headers, fault := parseHeaders(typed)
		if fault != "" {
			headers = map[string]string{}
		}
		headers[name] = value
		again, fault := parseHeaders(headersText(headers))
		require.Empty(t, fault)
		require.Equal(t, headers, again)
	})
}
