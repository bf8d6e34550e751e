package database

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
)

// Both servers' URLs name certificate files in PostgreSQL's way. Naming one turns on TLS that checks
// the server's certificate and name.
const (
	caParameter   = "sslrootcert"
	certParameter = "sslcert"
	keyParameter  = "sslkey"
)

func namesCertificates(query url.Values) bool {
	return query.Has(caParameter) || query.Has(certParameter) || query.Has(keyParameter)
}

// verifyingPostgresURL overrides pgx's default mode, which would ignore the authority and fall back to plain text.
func verifyingPostgresURL(rawURL string) string {
	if u, err := url.Parse(rawURL); err == nil && namesCertificates(u.Query()) && !u.Query().Has("sslmode") {
		return rawURL + "&sslmode=verify-full"
	}
	return rawURL
}

// takeMySQLTLS removes the certificate files from query, because the driver reads none. It returns nil if none is named.
func takeMySQLTLS(query url.Values, host string) (*tls.Config, error) {
	if !namesCertificates(query) {
		return nil, nil
	}
	if query.Has("tls") && query.Get("tls") != "true" {
		return nil, errors.New("tls must be true or absent when a certificate file is named")
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: host}
	if query.Has(caParameter) {
		pem, err := os.ReadFile(query.Get(caParameter))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", caParameter, err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s: the file holds no PEM certificate", caParameter)
		}
	}
	if query.Has(certParameter) || query.Has(keyParameter) {
		pair, err := tls.LoadX509KeyPair(query.Get(certParameter), query.Get(keyParameter))
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w", certParameter, keyParameter, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	for _, parameter := range []string{caParameter, certParameter, keyParameter} {
		query.Del(parameter)
	}
	return config, nil
}
