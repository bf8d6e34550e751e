package admin_test

import (
	"encoding/base64"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

const leakedSecret = "a-secret-that-has-leaked"

func TestOnlyAnExplicitDeclarationBringsASigningSecretBack(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		app, other := r.token("app", "application"), start(t, r.url)
		declare := func(secret string) *rmqpb.DeclareProducerRequest {
			check := &rmqpb.Check{Url: new("http://127.0.0.1:1/"), Secret: secret}
			return &rmqpb.DeclareProducerRequest{Token: app, Producer: &rmqpb.Producer{Name: "shop", Check: check}}
		}
		must(t, r.rmq.DeclareProducer, declare(leakedSecret))
		rotated := must(t, r.rmq.DeclareProducer, declare("fresh"))
		for _, spelling := range []string{leakedSecret, "whsec_" + base64.StdEncoding.EncodeToString([]byte(leakedSecret))} {
			require.Equal(t, spec.CheckSecret, refused(t, spec.Conflict, other.rmq.DeclareProducer, declare(spelling)))
		}
		require.Equal(t, rotated, must(t, other.rmq.DeclareProducer, declare("fresh")))

		explicit := declare(leakedSecret)
		explicit.IfVersion = &rotated.Version
		must(t, r.rmq.DeclareProducer, explicit)
		must(t, r.rmq.DeclareProducer, declare(leakedSecret))

		must(t, r.DeleteProducer, &rmqpb.NameRequest{Token: root, Name: "shop"})
		refused(t, spec.Conflict, r.rmq.DeclareProducer, declare("fresh"))
		for i := range 18 {
			must(t, r.rmq.DeclareProducer, declare(strconv.Itoa(i)))
		}
		refused(t, spec.Conflict, r.rmq.DeclareProducer, declare("1"))
		must(t, r.rmq.DeclareProducer, declare("0")) // only the last 16 are remembered
	})
}

func TestOnlyAnEditWithAVersionBringsATokensSecretBack(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		edit := func(name, secret string, ifVersion *string) *adminpb.ApiTokenRequest {
			return &adminpb.ApiTokenRequest{Token: root, Name: name, Roles: []string{"viewer"}, Secret: &secret, IfVersion: ifVersion}
		}
		must(t, r.CreateToken, edit("shop", leakedSecret, nil))
		rotated := must(t, r.UpdateToken, edit("shop", "a-secret-that-is-fresh", nil))
		require.Equal(t, "secret", refused(t, spec.Conflict, r.UpdateToken, edit("shop", leakedSecret, nil)))
		refused(t, spec.Conflict, r.CreateToken, edit("renamed", leakedSecret, nil))

		must(t, r.UpdateToken, edit("shop", leakedSecret, &rotated.Version))
		must(t, r.UpdateToken, edit("shop", leakedSecret, nil))
		must(t, r.DeleteToken, &rmqpb.NameRequest{Token: root, Name: "shop"})

		must(t, r.CreateToken, edit("shop", "a-secret-that-is-deleted", nil))
		must(t, r.DeleteToken, &rmqpb.NameRequest{Token: root, Name: "shop"})
		refused(t, spec.Conflict, r.CreateToken, edit("shop", "a-secret-that-is-deleted", nil))
		must(t, r.CreateToken, edit("shop", "a-secret-that-is-deleted", new("")))
	})
}
