package spec_test

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

func FuzzAPasswordNeverBecomesTheHost(f *testing.F) {
	for _, password := range []string{"P@ssw0rd", "a@b@c", "12/x", "12?x", "12#x", "a@b/c", "a@b?c=d", "a@b#c", "a:b,c", "100%", "%40", "@[::1]"} {
		f.Add(password)
	}
	f.Fuzz(func(t *testing.T, password string) {
		escaped, err := spec.EscapeUserinfo("amqp://app:" + password + "@broker.invalid:5672/shop?heartbeat=4")
		if err != nil {
			require.Regexp(t, `[/?]`, password)
			return
		}
		if u, err := url.Parse(escaped); err == nil {
			require.Equal(t, []string{"app", "broker.invalid:5672", "/shop", "heartbeat=4"}, []string{u.User.Username(), u.Host, u.Path, u.RawQuery})
			got, _ := u.User.Password()
			want, _ := url.PathUnescape(password)
			require.Equal(t, want, got)
		}
	})
}
