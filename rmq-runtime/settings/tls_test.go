package settings

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-runtime/tlstest"
)

func TestWrongTLSSettingIsNamed(t *testing.T) {
	t.Parallel()
	files, other := tlstest.New(t), tlstest.New(t)
	for says, server := range map[string]ServerTLS{
		"--rpc-tls-cert and --rpc-tls-key must both be set": {ClientCA: files.CA},
		"--rpc-tls-key: cannot read the file":               {Cert: files.Cert, Key: "-----BEGIN hunter2"},
		"private key does not match":                        {Cert: files.Cert, Key: other.Key},
		"--rpc-tls-client-ca: the file holds no PEM":        {Cert: files.Cert, Key: files.Key, ClientCA: files.Key},
	} {
		_, err := server.Config("rpc-tls-")
		require.ErrorContains(t, err, says)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	_, _, err := Service{TLS: ClientTLS{Cert: files.Cert}}.Dial(0, nil)
	require.ErrorContains(t, err, "--service-tls-cert and --service-tls-key")
	_, _, err = Service{Addrs: []string{"no port"}}.Dial(0, nil)
	assert.ErrorContains(t, err, "--service: ")
}

func TestServiceUsesTLSOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{nil, {"--service-tls"}, {"--service-tls-ca", tlstest.New(t).CA}} {
		service := mustParse(t, args...).Service
		route, err := service.Route(t.Context(), nil)
		require.NoError(t, err)
		assert.Equal(t, args != nil, route.TLS != nil, args)
		assert.Equal(t, args != nil, service.UsesTLS(), args)
	}
}

func TestRenewedCertificateIsPickedUpOnceItIsWhole(t *testing.T) {
	t.Parallel()
	files, renewed := tlstest.New(t), tlstest.New(t)
	pair, err := newKeyPair("", files.Cert, files.Key)
	require.NoError(t, err)
	now := time.Now()
	first := pair.at(now).Certificate

	require.NoError(t, os.Rename(renewed.Cert, files.Cert))
	assert.Equal(t, first, pair.at(now.Add(reloadEvery)).Certificate)
	require.NoError(t, os.Rename(renewed.Key, files.Key))
	assert.NotEqual(t, first, pair.at(now.Add(2*reloadEvery)).Certificate)
}
