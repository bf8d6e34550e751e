package database

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// tlsMode is one of libpq's, from the weakest to the strongest.
type tlsMode int

const (
	tlsUnset tlsMode = iota
	tlsDisable
	tlsAllow
	tlsPrefer
	tlsRequire
	tlsVerifyCA
	tlsVerifyFull
)

func (m tlsMode) String() string {
	return [...]string{"", "disable", "allow", "prefer", "require", "verify-ca", "verify-full"}[m]
}

// tlsModes has the words of libpq, MySQL's clients and MariaDB's connectors, without - and _.
var tlsModes = map[string]tlsMode{
	"disable": tlsDisable, "disabled": tlsDisable, "allow": tlsAllow, "prefer": tlsPrefer, "preferred": tlsPrefer,
	"require": tlsRequire, "required": tlsRequire, "trust": tlsRequire, "noverify": tlsRequire,
	"verifyca": tlsVerifyCA, "verifyfull": tlsVerifyFull, "verifyidentity": tlsVerifyFull,
}

// systemAuthorities stands for a file in sslrootcert.
const systemAuthorities = "system"

var errHalfAPair = errors.New("the parameters sslcert and sslkey go together; name the server's authority, which is Prisma's sslcert, with sslrootcert")

// bound is a mode, and the parameter that asked for it.
type bound struct {
	mode tlsMode
	by   string
}

// tlsRequest gathers what a URL says about TLS, in the words of any driver and for either server.
type tlsRequest struct {
	least, most bound
	// named is set by sslmode, which then says how far the files are used.
	named bool
	// verify is set if the certificate is checked unless a parameter says otherwise.
	verify        bool
	ca, cert, key parameter
}

func mentionsTLS(word string) bool {
	word = strings.ToLower(word)
	return strings.Contains(word, "ssl") || strings.Contains(word, "tls")
}

func (r *tlsRequest) atLeast(mode tlsMode, p parameter) {
	if mode > r.least.mode {
		r.least = bound{mode, p.name}
	}
}

func (r *tlsRequest) exactly(mode tlsMode, p parameter) {
	r.atLeast(mode, p)
	r.atMost(mode, p)
}

func (r *tlsRequest) atMost(mode tlsMode, p parameter) {
	if r.most.mode == tlsUnset || mode < r.most.mode {
		r.most = bound{mode, p.name}
	}
}

// take reports whether it knows the parameter.
func (r *tlsRequest) take(p parameter, jdbc bool) (known bool, err error) {
	on, notBoolean := p.boolean()
	switch p.key() {
	case "sslrootcert", "sslca", "serversslcert":
		r.ca = p
	case "sslcert":
		r.cert = p
	case "sslkey":
		r.key = p
	case "sslmode":
		if p.value != "" && !r.takeMode(p) {
			err = errors.New("must be disable, allow, prefer, require, verify-ca or verify-full")
		}
	case "tls":
		err = r.takeGoDriver(p)
	case "ssl", "usessl":
		r.verify = r.verify || (on && jdbc && p.key() == "ssl")
		err = r.takeSwitch(p)
	case "sslaccept":
		switch {
		case p.is("strict"):
			r.atLeast(tlsVerifyFull, p)
		case p.is("accept_invalid_certs"):
			r.exactly(tlsRequire, p)
		default:
			err = errors.New("must be strict or accept_invalid_certs")
		}
	case "sslfactory":
		switch p.value {
		case "org.postgresql.ssl.NonValidatingFactory":
			r.atMost(tlsRequire, p)
		case "org.postgresql.ssl.DefaultJavaSSLFactory":
			r.atLeast(tlsVerifyCA, p)
			r.verify = true
		default:
			err = errors.New("names a Java class: write sslmode=verify-full, and name PEM files with sslrootcert, sslcert and sslkey")
		}
	case "requiressl":
		if err = notBoolean; on {
			r.atLeast(tlsRequire, p)
		}
	case "verifyservercertificate", "sslverifycert":
		if err = notBoolean; on {
			r.atLeast(tlsVerifyCA, p)
		} else {
			r.atMost(tlsRequire, p)
		}
	case "sslverifyidentity", "sslcheckhostname", "sslverifyservercert":
		if err = notBoolean; on {
			r.atLeast(tlsVerifyFull, p)
		} else {
			r.atMost(tlsVerifyCA, p)
		}
	case "sslminprotocolversion", "enabledtlsprotocols", "tlsversions", "tlsversion":
		if !strings.Contains(p.value, "1.2") {
			err = errors.New("must allow TLSv1.2, because RMQ takes the newer of TLS 1.2 and 1.3 that the server has: correct or remove it")
		}
	default:
		return false, nil
	}
	return true, err
}

func (r *tlsRequest) takeMode(p parameter) (known bool) {
	mode, known := tlsModes[separators.Replace(strings.ToLower(p.value))]
	if mode == tlsDisable {
		r.atMost(mode, p)
	}
	r.atLeast(mode, p)
	r.named = r.named || known
	return known
}

// takeSwitch never reads true as "if the server has it", although some drivers do.
func (r *tlsRequest) takeSwitch(p parameter) error {
	on, err := p.boolean()
	switch options := strings.Join(strings.Fields(p.value), ""); {
	case on:
		r.atLeast(tlsRequire, p)
	case err == nil:
		r.exactly(tlsDisable, p)
	case options == `{"rejectUnauthorized":true}`: // Node.js
		r.atLeast(tlsVerifyFull, p)
	case options == `{"rejectUnauthorized":false}`:
		r.exactly(tlsRequire, p)
	case !r.takeMode(p):
		return errors.New("must be true or false; to check the server's certificate, write sslmode=verify-full")
	}
	return nil
}

func (r *tlsRequest) takeGoDriver(p parameter) error {
	switch on, err := p.boolean(); {
	case on:
		r.atLeast(tlsVerifyFull, p)
	case err == nil:
		r.exactly(tlsDisable, p)
	case p.is("skip-verify"):
		r.exactly(tlsRequire, p)
	case p.is("preferred"):
		r.exactly(tlsPrefer, p)
	case p.value != "":
		return errors.New("must be true, false, skip-verify or preferred; name a private authority with sslrootcert")
	}
	return nil
}

// mode is the strongest that a parameter asks for. Naming a file asks for a check of the server's certificate and name.
func (r tlsRequest) mode() (tlsMode, error) {
	for _, file := range []parameter{r.ca, r.cert, r.key} {
		if file.name != "" && file.value == "" && !r.named && r.least.mode < tlsVerifyFull { // as when a variable is not set
			return tlsUnset, fmt.Errorf("the parameter %s names no file: name one, or remove it and write sslmode", file.name)
		}
	}
	if client := cmp.Or(r.cert.value, r.key.value); client != "" && !r.named {
		r.atLeast(tlsRequire, cmp.Or(r.cert, r.key))
		r.verify = true
	}
	switch {
	case r.ca.value == systemAuthorities:
		r.atLeast(tlsVerifyFull, r.ca)
	case r.ca.value != "" && (!r.named || r.least.mode == tlsRequire):
		r.atLeast(tlsVerifyCA, r.ca)
		r.verify = true
	}
	most := cmp.Or(r.most.mode, tlsVerifyFull)
	if r.least.mode > most {
		return tlsUnset, fmt.Errorf("the parameters %s and %s contradict each other about TLS: remove one", r.least.by, r.most.by)
	}
	if r.verify && !r.named {
		return most, nil
	}
	return r.least.mode, nil
}

// config makes the settings for the MySQL driver, which reads no files. They lack the server's name.
func (r tlsRequest) config(mode tlsMode) (*tls.Config, error) {
	if mode <= tlsDisable {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: mode < tlsVerifyFull} //nolint:gosec // as the URL asks
	if r.ca.value != "" && r.ca.value != systemAuthorities {
		pem, err := os.ReadFile(r.ca.value)
		if err != nil {
			return nil, fmt.Errorf("%s: %s", r.ca.name, withoutPath(err))
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s: the file holds no PEM certificate", r.ca.name)
		}
	}
	if mode == tlsVerifyCA {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		}
	}
	if r.hasHalfAPair() {
		return nil, errHalfAPair
	}
	if r.cert.value != "" {
		pair, err := tls.LoadX509KeyPair(r.cert.value, r.key.value)
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %s", r.cert.name, r.key.name, withoutPath(err))
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (r tlsRequest) hasHalfAPair() bool { return (r.cert.value == "") != (r.key.value == "") }

// withoutPath is err's text without a file's path, because people put a key itself where its path belongs.
func withoutPath(err error) string {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return strings.Replace(err.Error(), failure.Error(), "cannot read the file: "+failure.Err.Error(), 1)
	}
	return err.Error()
}
