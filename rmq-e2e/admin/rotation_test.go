package admin_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func TestEachOfATokensSecretsHasItsOwnLastUseAndEnd(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		first, second, third := f.NewToken("app", "viewer"), "the-second-secret-of-app", "the-third-secret-of-app"
		edit := func(secret *string, overlap time.Duration) *adminpb.ApiTokenRequest {
			return &adminpb.ApiTokenRequest{Token: root, Name: "app", Secret: secret, Overlap: new(overlap.Milliseconds())}
		}
		stored := func() *adminpb.ApiToken {
			return harness.Must(t, f.Admin.ListTokens, &adminpb.PageRequest{Token: root}).Items[0]
		}
		works := func(secret string) bool {
			_, err := harness.Call(t, f.Admin.WhoAmI, &adminpb.CallerRequest{Token: secret})
			return err == nil
		}
		harness.Refused(t, spec.Conflict, f.Admin.UpdateToken, edit(nil, time.Hour))
		harness.Refused(t, spec.Invalid, f.Admin.UpdateToken, edit(&second, 91*24*time.Hour))
		require.NotZero(t, harness.Must(t, f.Admin.UpdateToken, edit(&second, time.Hour)).PreviousUntil)
		harness.Must(t, f.Admin.UpdateToken, edit(&second, time.Hour)) // as after a lost reply

		require.True(t, works(first))
		f.Services[0].Stop()
		f.Services[0].Start()
		token := stored()
		require.NotZero(t, token.PreviousUsedAt, "a restart keeps the last use")
		require.Zero(t, token.LastUsedAt)
		require.True(t, works(second))
		f.Until("the use shows", func() bool { return stored().LastUsedAt != 0 })
		require.Equal(t, token.PreviousUsedAt, stored().PreviousUsedAt)

		harness.Refused(t, spec.Unauthenticated, f.Admin.Login, &adminpb.LoginRequest{Token: first})
		harness.Refused(t, spec.Conflict, f.Admin.CreateToken, &adminpb.ApiTokenRequest{Token: root, Name: "other", Roles: []string{"admin"}, Secret: &first, IfVersion: new("")})
		brief := harness.Must(t, f.Admin.CreateToken, &adminpb.ApiTokenRequest{
			Token: root, Name: "brief", Roles: []string{"admin"}, ExpiresAt: new(time.Now().Add(2 * time.Hour).UnixMilli()),
		})
		prolong := edit(nil, 3*time.Hour)
		prolong.Token = brief.Secret
		harness.Refused(t, spec.Forbidden, f.Admin.UpdateToken, prolong)

		harness.Must(t, f.Admin.UpdateToken, &adminpb.ApiTokenRequest{Token: root, Name: "app", Roles: []string{"admin"}})
		prolong.Token = first
		harness.Refused(t, spec.Forbidden, f.Admin.UpdateToken, prolong)
		harness.Refused(t, spec.Forbidden, f.Admin.CreateToken, &adminpb.ApiTokenRequest{Token: first, Name: "lasting", Roles: []string{"admin"}})

		harness.Must(t, f.Admin.UpdateToken, edit(nil, time.Millisecond))
		f.Until("the overlap has run out", func() bool { return !works(first) })
		require.Zero(t, stored().PreviousUntil)
		harness.Refused(t, spec.Conflict, f.Admin.UpdateToken, edit(nil, time.Hour))

		harness.Must(t, f.Admin.UpdateToken, &adminpb.ApiTokenRequest{Token: root, Name: "app", Secret: &third})
		f.Until("a rotation with no overlap has ended the secret", func() bool { return !works(second) })
		require.True(t, works(third))
	})
}
