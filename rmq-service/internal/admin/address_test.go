package admin

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reliable-message/rmq/rmq-runtime/proxies"
)

func TestOnlyAConsoleNamesTheAddressOfALogin(t *testing.T) {
	const browser = "198.51.100.1"
	listed := proxies.Trusted{netip.MustParsePrefix("192.0.2.0/24")}
	for _, c := range []struct {
		consoles           proxies.Trusted
		peer, stated, want string
	}{
		{nil, "127.0.0.1", browser, browser},
		{nil, "10.1.2.3", browser, browser},
		{nil, "100.96.0.4", browser, browser},
		{nil, "10.1.2.3", "", "10.1.2.3"},
		{nil, "203.0.113.9", browser, "203.0.113.9"},
		{listed, "192.0.2.7", browser, browser},
		{listed, "::1", browser, browser},
		{listed, "10.1.2.3", browser, "10.1.2.3"},
	} {
		assert.Equal(t, c.want, loginAddress(c.consoles, netip.MustParseAddr(c.peer), c.stated), "%+v", c)
	}
}
