package settings

import (
	"crypto/x509"
	"fmt"

	"github.com/reliable-message/rmq/rmq-runtime/outbound"
)

// Outbound says how a daemon calls the URLs that users declare. Embed it with a prefix and a word for the help,
// as in `embed:"" prefix:"webhook-" set:"calls=webhooks"`.
type Outbound struct {
	Proxy   Secret   `help:"An http:// or https:// proxy for ${calls}, with its login if it has one. HTTP_PROXY and its like are ignored." placeholder:"URL"`
	NoProxy []string `help:"The domains, addresses and networks that ${calls} reach without that proxy." placeholder:"HOST"`
	CA      string   `name:"tls-ca" help:"Authorities (PEM) that ${calls} trust beside the system's." placeholder:"FILE"`
	Cert    string   `name:"tls-cert" help:"A client certificate chain (PEM) for ${calls}." placeholder:"FILE"`
	Key     string   `name:"tls-key" help:"The client certificate's private key (PEM)." placeholder:"FILE"`
}

// Config checks the settings and reads their files. Errors name the flags, which start with prefix.
func (o Outbound) Config(prefix string) (config outbound.Config, err error) {
	if o.Proxy != "" {
		if config.Proxy, err = outbound.ParseProxy(string(o.Proxy)); err != nil {
			return config, fmt.Errorf("--%sproxy: %w", prefix, err)
		}
	}
	if config.NoProxy, err = outbound.ParseHosts(o.NoProxy); err != nil {
		return config, fmt.Errorf("--%sno-proxy: %w", prefix, err)
	}
	if config.TLS, err = (ClientTLS{CA: o.CA, Cert: o.Cert, Key: o.Key}).Config(prefix + "tls-"); err != nil || o.CA == "" {
		return config, err
	}
	// Public receivers must go on working beside the private ones.
	if config.TLS.RootCAs, err = x509.SystemCertPool(); err != nil {
		return config, fmt.Errorf("--%stls-ca: read the system's authorities: %w", prefix, err)
	}
	return config, addAuthorities(config.TLS.RootCAs, prefix+"tls-ca", o.CA)
}
