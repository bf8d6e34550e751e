package settings

import (
	"crypto/tls"
	"fmt"
	"io"
	"time"

	"github.com/cloudwego/kitex/client"

	"github.com/reliable-message/rmq/rmq-api/shared/dial"
)

// Service says how to reach rmq-service. Embed it with `embed:""`.
type Service struct {
	Addrs  []string  `name:"service" default:"127.0.0.1:20881" help:"The RPC addresses of rmq-service (default ${default})." placeholder:"HOST:PORT"`
	UseTLS bool      `name:"service-tls" help:"Reach rmq-service over TLS. Any --service-tls-* setting implies it."`
	TLS    ClientTLS `embed:"" prefix:"service-tls-"`
}

// TLSConfig returns nil if TLS is off.
func (s Service) TLSConfig() (*tls.Config, error) {
	config, err := s.TLS.Config("service-tls-")
	if err == nil && config == nil && s.UseTLS {
		config = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	return config, err
}

// Dial returns the options for a generated NewClient, as dial.Options does.
func (s Service) Dial(timeout time.Duration) ([]client.Option, io.Closer, error) {
	config, err := s.TLSConfig()
	if err != nil {
		return nil, nil, err
	}
	options, closer, err := dial.Options(dial.Config{Addrs: s.Addrs, TLS: config, Timeout: timeout})
	if err != nil {
		return nil, nil, fmt.Errorf("--service: %w", err)
	}
	return options, closer, nil
}
