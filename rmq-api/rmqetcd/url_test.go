package rmqetcd

import (
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestURLsAreReadAsPeopleWriteThem(t *testing.T) {
	const usual = "kitex/registry-etcd/rmq/"
	for url, want := range map[string]location{
		"etcd://a":                       {nodes: []string{"a:2379"}, folder: usual},
		"ETCD://a:1/":                    {nodes: []string{"a:1"}, folder: usual},
		"etcd://a:1, b_2,[::1]:3,[::2]":  {nodes: []string{"a:1", "b_2:2379", "[::1]:3", "[::2]:2379"}, folder: usual},
		"etcd://u:p@ss,#:%2F+@a:1,b:2":   {nodes: []string{"a:1", "b:2"}, user: "u", password: "p@ss,#:/+", folder: usual},
		"etcd://a:1,b:2/staging/kitex/":  {nodes: []string{"a:1", "b:2"}, folder: "staging/kitex/rmq/"},
		"etcd://a:1//services/%E6%B5%8B": {nodes: []string{"a:1"}, folder: "/services/测/rmq/"},
	} {
		got, err := parseURL(url)
		require.NoError(t, err, url)
		assert.Equal(t, want, got, url)
	}
}

func TestAWrongURLIsExplainedAndNeverQuoted(t *testing.T) {
	for url, says := range map[string]string{
		"":                                      "must look like etcd://",
		"hunter2:2379":                          "must look like etcd://",
		"https://u:hunter2@a:2379":              "must look like etcd://",
		"etcd://u:hunter2@a,etcd://u:hunter2@b": "must look like etcd://",
		"etcd://":                               "node 1",
		"etcd://u:hunter2":                      "node 1",
		"etcd://u:hunter2@a:99999":              "node 1",
		"etcd://a:1;b:2":                        "node 1",
		"etcd://a:1,":                           "node 2",
		"etcd://a,b:0":                          "node 2",
		"etcd://hunter2@a":                      "USER:PASSWORD",
		"etcd://u:%hunter2@a":                   "%25",
		"etcd://u:hunter2/@a":                   "%2F",
		"etcd://a?password=hunter2":             "no parameters",
		"etcd://a/staging,b/staging":            "after the last node",
	} {
		_, err := New(Config{URL: url})
		require.ErrorContains(t, err, says, url)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestTheAdvertisedAddress(t *testing.T) {
	for _, c := range []struct{ etcd, listen, advertise, want, refusal string }{
		{etcd: "localhost:1", listen: "127.0.0.1:7", want: "127.0.0.1:7"},
		{etcd: "etcd.test:1", listen: "rmq.test:7", want: "rmq.test:7"},
		{etcd: "etcd.test:1", listen: "127.0.0.1:7", refusal: "other hosts"},
		{etcd: "etcd.test:1", listen: "127.0.0.1:7", advertise: "127.0.0.1", want: "127.0.0.1:7"},
		{etcd: "etcd.test:1", listen: ":7", advertise: "rmq.test:8", want: "rmq.test:8"},
		{etcd: "etcd.test:1", listen: ":7", advertise: "2001:db8::1", want: "[2001:db8::1]:7"},
		{etcd: "etcd.test:1", listen: ":7", advertise: "0.0.0.0:7", refusal: "HOST or HOST:PORT"},
		{etcd: "etcd.test:1", listen: ":7", advertise: ":8", refusal: "HOST or HOST:PORT"},
		{etcd: "etcd.test:1", listen: ":7", advertise: "rmq.test:0", refusal: "HOST or HOST:PORT"},
		{etcd: "etcd.test:1", listen: ":7", advertise: "$(POD_IP)", refusal: "HOST or HOST:PORT"},
	} {
		got, err := location{nodes: []string{c.etcd}}.advertised(c.listen, c.advertise)
		assert.Equal(t, c.want, got, "%+v", c)
		if c.refusal != "" {
			assert.ErrorContains(t, err, c.refusal)
		}
	}
}

func TestBesideEtcdOnLoopbackTheHostsOtherAddressIsRegistered(t *testing.T) {
	etcd, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer etcd.Close()
	ip, err := location{nodes: []string{etcd.LocalAddr().String()}}.ownIP(t.Context())
	require.NoError(t, err)

	own, err := net.InterfaceAddrs()
	require.NoError(t, err)
	assert.True(t, slices.ContainsFunc(own, func(a net.Addr) bool { return a.(*net.IPNet).IP.Equal(ip) }), "%v is not one of %v", ip, own)
	assert.Equal(t, slices.ContainsFunc(own, func(a net.Addr) bool { return a.(*net.IPNet).IP.IsGlobalUnicast() }), !ip.IsLoopback())
}
