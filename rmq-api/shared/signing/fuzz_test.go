package signing_test

import (
	"net/http"
	"net/textproto"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/shared/signing"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Any valid id arrives exactly, although HTTP trims header values, and its signature holds.
func FuzzSignedID(f *testing.F) {
	f.Add(" order%20+1 ", []byte("body"))
	f.Add("订单.1", []byte{0})
	f.Fuzz(func(t *testing.T, id string, body []byte) {
		if spec.ValidateID(id) != nil {
			return
		}
		sent, err := signing.Headers([]string{"secret"}, id, time.Now(), body)
		require.NoError(t, err)
		header := http.Header{}
		for name, value := range sent {
			header.Set(name, textproto.TrimString(value))
		}
		got, err := signing.MessageID(header)
		require.NoError(t, err)
		require.Equal(t, id, got)
		require.NoError(t, signing.Verify("secret", header, body))
		require.Error(t, signing.Verify("secret", header, append([]byte{0}, body...)))
	})
}
