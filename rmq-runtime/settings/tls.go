package settings

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"sync"
	"time"
)

// ServerTLS is a server's TLS settings. Embed it with a prefix, such as `embed:"" prefix:"rpc-tls-"`.
type ServerTLS struct {
	Cert     string `help:"The server's certificate chain (PEM). It turns TLS on; a renewed file is picked up." placeholder:"FILE"`
	Key      string `help:"The certificate's private key (PEM)." placeholder:"FILE"`
	ClientCA string `name:"client-ca" help:"Demand client certificates from these authorities (PEM)." placeholder:"FILE"`
}

// Config returns nil if TLS is off. Errors name the flags, which start with prefix.
func (s ServerTLS) Config(prefix string) (*tls.Config, error) {
	if s == (ServerTLS{}) {
		return nil, nil
	}
	pair, err := newKeyPair(prefix, s.Cert, s.Key)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair.at(time.Now()), nil },
	}
	if s.ClientCA != "" {
		config.ClientAuth = tls.RequireAndVerifyClientCert
		if config.ClientCAs, err = readAuthorities(prefix+"client-ca", s.ClientCA); err != nil {
			return nil, err
		}
	}
	return config, nil
}

// ClientTLS is a client's TLS settings. Embed it with a prefix, such as `embed:"" prefix:"amqp-tls-"`.
type ClientTLS struct {
	CA         string `name:"ca" help:"Trust these authorities (PEM) in place of the system's." placeholder:"FILE"`
	Cert       string `help:"A client certificate chain (PEM)." placeholder:"FILE"`
	Key        string `help:"The client certificate's private key (PEM)." placeholder:"FILE"`
	ServerName string `help:"The name in the server's certificate, if it is not the host's." placeholder:"NAME"`
}

// Config returns nil if nothing is set. Errors name the flags, which start with prefix.
func (c ClientTLS) Config(prefix string) (*tls.Config, error) {
	if c == (ClientTLS{}) {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: c.ServerName}
	if c.CA != "" {
		var err error
		if config.RootCAs, err = readAuthorities(prefix+"ca", c.CA); err != nil {
			return nil, err
		}
	}
	if c.Cert != "" || c.Key != "" {
		pair, err := newKeyPair(prefix, c.Cert, c.Key)
		if err != nil {
			return nil, err
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair.at(time.Now()), nil }
	}
	return config, nil
}

func readAuthorities(flag, path string) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	return pool, addAuthorities(pool, flag, path)
}

func addAuthorities(pool *x509.CertPool, flag, path string) error {
	data, err := readFile(path)
	if err != nil {
		return fmt.Errorf("--%s: %w", flag, err)
	}
	if !pool.AppendCertsFromPEM(data) {
		return fmt.Errorf("--%s: the file holds no PEM certificate", flag)
	}
	return nil
}

const reloadEvery = time.Minute

// keyPair follows its files, so that renewing a certificate takes no restart.
type keyPair struct {
	prefix, certPath, keyPath string

	mu      sync.Mutex
	current *tls.Certificate
	readAt  time.Time
}

func newKeyPair(prefix, certPath, keyPath string) (*keyPair, error) {
	if certPath == "" || keyPath == "" {
		return nil, fmt.Errorf("--%scert and --%[1]skey must both be set", prefix)
	}
	pair := &keyPair{prefix: prefix, certPath: certPath, keyPath: keyPath, readAt: time.Now()}
	return pair, pair.read()
}

func (p *keyPair) at(now time.Time) *tls.Certificate {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.readAt) >= reloadEvery {
		p.readAt = now
		_ = p.read() // halfway through a renewal the files do not match, and the old pair stays
	}
	return p.current
}

func (p *keyPair) read() error {
	cert, err := readFile(p.certPath)
	if err != nil {
		return fmt.Errorf("--%scert: %w", p.prefix, err)
	}
	key, err := readFile(p.keyPath)
	if err != nil {
		return fmt.Errorf("--%skey: %w", p.prefix, err)
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return fmt.Errorf("--%scert and --%[1]skey: %w", p.prefix, err)
	}
	p.current = &pair
	return nil
}
