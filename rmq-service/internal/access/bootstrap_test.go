package access

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

func TestAShortBootstrapTokenMakesNoAdminAndStopsNoDatabaseThatHasOne(t *testing.T) {
	t.Parallel()
	const short = "fifteen-letters"
	ctx, a := t.Context(), open(t, daltest.URL(t, daltest.SQLite), new(clock))
	err := a.Bootstrap(ctx, Bootstrap{Token: short, Password: password})
	require.ErrorContains(t, err, "bootstrap-token must be 16 to 256")
	require.NotContains(t, err.Error(), short)
	stored, err := a.store.ReadDirectory(ctx)
	require.NoError(t, err)
	require.Empty(t, stored.Accounts)

	require.NoError(t, a.change(ctx, func(d directory) error { // as an earlier release stored it
		a.addAdmin(d, admin.KindToken, firstToken, hashOf(short))
		return nil
	}))
	require.NoError(t, a.Bootstrap(ctx, Bootstrap{Token: short}))
	_, err = a.Authenticate(ctx, short)
	require.NoError(t, err)
	require.NoError(t, a.Bootstrap(ctx, Bootstrap{Token: "other"}))
	_, err = a.Authenticate(ctx, "other")
	require.ErrorIs(t, err, spec.Unauthenticated)
}
