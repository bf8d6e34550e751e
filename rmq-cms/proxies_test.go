package cms

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-runtime/proxies"
)

func TestOnlyTrustedProxiesNameTheClient(t *testing.T) {
	trusted, err := proxies.Parse([]string{"10.0.0.0/8", " 192.0.2.7"})
	require.NoError(t, err)
	for name, c := range map[string]struct {
		peer      string
		forwarded []string
		want      string
	}{
		"no header":            {"10.0.0.1:5", nil, "10.0.0.1:5"},
		"a stranger's header":  {"203.0.113.9:5", []string{"198.51.100.1"}, "203.0.113.9:5"},
		"one proxy":            {"10.0.0.1:5", []string{"198.51.100.1"}, "198.51.100.1:0"},
		"two proxies":          {"10.0.0.1:5", []string{"2001:db8::1", "192.0.2.7"}, "[2001:db8::1]:0"},
		"a claim by a client":  {"10.0.0.1:5", []string{"10.9.9.9, 198.51.100.1"}, "198.51.100.1:0"},
		"something unreadable": {"10.0.0.1:5", []string{"198.51.100.1, unknown"}, "10.0.0.1:5"},
	} {
		assert.Equal(t, c.want, clientAddress(trusted, c.peer, c.forwarded), name)
	}
	assert.Equal(t, "10.0.0.1:5", clientAddress(nil, "10.0.0.1:5", []string{"198.51.100.1"}))

	_, err = New(Settings{HTTP: HTTP{TrustedProxies: []string{"proxy.example.com"}}}, nil, nil)
	assert.ErrorContains(t, err, "--http-trusted-proxies")
}
