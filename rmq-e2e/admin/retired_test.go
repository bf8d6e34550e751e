package admin_test

import (
	"encoding/base64"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

const leakedSecret = "a-secret-that-has-leaked"

func TestOnlyAnExplicitDeclarationBringsASigningSecretBack(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		app, other := f.NewToken("app", "application"), anotherReplica(t, f)
		declare := func(secret string) *rmqpb.DeclareProducerRequest {
			check := &rmqpb.Check{Url: new("http://127.0.0.1:1/"), Secret: secret}
			return &rmqpb.DeclareProducerRequest{Token: app, Producer: &rmqpb.Producer{Name: "shop", Check: check}}
		}
		harness.Must(t, f.RMQ.DeclareProducer, declare(leakedSecret))
		harness.Must(t, f.RMQ.DeclareProducer, declare("fresh"))
		stale := harness.Must(t, other.RMQ.DeclareProducer, declare(leakedSecret))
		require.True(t, stale.Check.HasPreviousSecret)
		require.Empty(t, stale.Check.StandardSecret, "the previous secret must not lead to the current one")
		moved := declare(leakedSecret)
		moved.Token, moved.Producer.Check.Url = f.NewToken("thief", "producer"), new("http://127.0.0.1:2/")
		harness.Refused(t, spec.Forbidden, f.RMQ.DeclareProducer, moved)

		back := declare(leakedSecret)
		back.Producer.Check.RemovePreviousSecret = true
		harness.Refused(t, spec.Conflict, f.RMQ.DeclareProducer, back) // or the other secret would be the one that stays
		cut := declare("fresh")
		cut.Producer.Check.RemovePreviousSecret = true
		rotated := harness.Must(t, f.RMQ.DeclareProducer, cut)
		require.False(t, rotated.Check.HasPreviousSecret)
		for _, spelling := range []string{leakedSecret, "whsec_" + base64.StdEncoding.EncodeToString([]byte(leakedSecret))} {
			require.Equal(t, spec.CheckSecret, harness.Refused(t, spec.Conflict, other.RMQ.DeclareProducer, declare(spelling)))
		}
		require.Equal(t, rotated, harness.Must(t, other.RMQ.DeclareProducer, declare("fresh")))

		explicit := declare(leakedSecret)
		explicit.IfVersion = &rotated.Version
		harness.Must(t, f.RMQ.DeclareProducer, explicit)
		harness.Must(t, f.RMQ.DeclareProducer, declare(leakedSecret))

		harness.Must(t, f.Admin.DeleteProducer, &rmqpb.NameRequest{Token: root, Name: "shop"})
		harness.Refused(t, spec.Conflict, f.RMQ.DeclareProducer, declare("fresh"))
		for i := range 18 {
			harness.Must(t, f.RMQ.DeclareProducer, declare(strconv.Itoa(i)))
		}
		harness.Refused(t, spec.Conflict, f.RMQ.DeclareProducer, declare("1"))
		harness.Must(t, f.RMQ.DeclareProducer, declare("0")) // only the last 16 are remembered
	})
}

func TestOnlyAnEditWithAVersionBringsATokensSecretBack(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		edit := func(name, secret string, ifVersion *string) *adminpb.ApiTokenRequest {
			return &adminpb.ApiTokenRequest{Token: root, Name: name, Roles: []string{"viewer"}, Secret: &secret, IfVersion: ifVersion}
		}
		harness.Must(t, f.Admin.CreateToken, edit("shop", leakedSecret, nil))
		rotated := harness.Must(t, f.Admin.UpdateToken, edit("shop", "a-secret-that-is-fresh", nil))
		require.Equal(t, "secret", harness.Refused(t, spec.Conflict, f.Admin.UpdateToken, edit("shop", leakedSecret, nil)))
		harness.Refused(t, spec.Conflict, f.Admin.CreateToken, edit("renamed", leakedSecret, nil))

		harness.Must(t, f.Admin.UpdateToken, edit("shop", leakedSecret, &rotated.Version))
		harness.Must(t, f.Admin.UpdateToken, edit("shop", leakedSecret, nil))
		harness.Must(t, f.Admin.DeleteToken, &rmqpb.NameRequest{Token: root, Name: "shop"})

		harness.Must(t, f.Admin.CreateToken, edit("shop", "a-secret-that-is-deleted", nil))
		harness.Must(t, f.Admin.DeleteToken, &rmqpb.NameRequest{Token: root, Name: "shop"})
		harness.Refused(t, spec.Conflict, f.Admin.CreateToken, edit("shop", "a-secret-that-is-deleted", nil))
		harness.Must(t, f.Admin.CreateToken, edit("shop", "a-secret-that-is-deleted", new("")))
	})
}
