package browse

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

func TestMaskHidesIdsAndNumbersAndKeepsTheWords(t *testing.T) {
	t.Parallel()
	for reason, masked := range map[string]string{
		"order 4711 not found":                            "order # not found",
		"no user 0194a7c2-b3d4-7e10-abcd-effedcbaffed.":   "no user #.",
		"charge ch_3MqL8x of 1,200.50 exceeds 99":         "charge # of # exceeds #",
		"dial tcp 192.0.2.7:5432: connection refused":     "dial tcp #:#: connection refused",
		`{"id":17,"error":"closed"}`:                      `{"id":#,"error":"closed"}`,
		"订单12345不存在":                                      "订单#不存在",
		"  panic: nil map\r\n\tat main.go:12\n":           "panic: nil map at main.go:#",
		"java.lang.NullPointerException, again, and more": "java.lang.NullPointerException, again, and more",
		"": "#",
	} {
		require.Equal(t, masked, Mask(reason), reason)
	}
}

// A group's reason comes back as a filter, so it must be a valid one.
func FuzzAMaskIsAValidFilter(f *testing.F) {
	for _, reason := range []string{"a\x00b\u0085", "\xff1,", strings.Repeat("é", 600), strings.Repeat("x", 199) + " " + strings.Repeat("y", 900), ",1-"} {
		f.Add(reason)
	}
	f.Fuzz(func(t *testing.T, reason string) {
		masked := Mask(reason)
		require.NotEmpty(t, masked)
		require.False(t, strings.ContainsAny(masked, "0123456789"))
		_, err := NewQuery(admin.Filter{ReasonGroup: masked}, admin.Grant{})
		require.NoError(t, err)
	})
}
