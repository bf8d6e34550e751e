package database

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// pgxParameters are those that pgx reads itself, apart from the files and the mode of TLS.
var pgxParameters = strings.Fields(`host port dbname database user password passfile service servicefile options application_name
	connect_timeout target_session_attrs channel_binding require_auth sslcertmode sslnegotiation sslpassword sslsni krbspn krbsrvname
	min_protocol_version max_protocol_version default_query_exec_mode statement_cache_capacity description_cache_capacity`)

// PostgresConfig turns a postgres:// URL into the driver's settings. Those for the server, a chosen schema
// among them, are its RuntimeParams.
func PostgresConfig(rawURL string) (*pgx.ConnConfig, error) {
	u, err := parseServerURL(rawURL, "postgres")
	if err != nil {
		return nil, err
	}
	s := postgresURL{jdbc: u.jdbc, query: url.Values{}}
	if err := eachParameter(u.parameters, s.take); err != nil {
		return nil, err
	}
	mode, err := s.tls.mode()
	if err != nil {
		return nil, err
	}
	if mode != tlsUnset {
		s.query.Set("sslmode", mode.String())
	}
	for name, file := range map[string]parameter{"sslrootcert": s.tls.ca, "sslcert": s.tls.cert, "sslkey": s.tls.key} {
		if file.name != "" {
			s.query.Set(name, file.value)
		}
	}
	config, err := pgx.ParseConfig("postgres://" + u.authority + "/" + u.database + "?" + strings.ReplaceAll(s.query.Encode(), "+", "%20"))
	if err != nil {
		return nil, s.explain(err)
	}
	return config, nil
}

// postgresURL is a URL's parameters in pgx's words.
type postgresURL struct {
	jdbc  bool
	tls   tlsRequest
	query url.Values
}

func (s *postgresURL) take(p parameter) error {
	if known, err := s.tls.take(p, s.jdbc); known {
		return err
	}
	if i := slices.IndexFunc(pgxParameters, func(name string) bool { return parameter{name: name}.key() == p.key() }); i >= 0 {
		s.query.Set(pgxParameters[i], p.value)
		return nil
	}
	switch p.key() {
	case "schema": // Prisma's is one name, in its exact case
		if p.value != "" {
			return s.setSearchPath(pgx.Identifier{p.value}.Sanitize())
		}
	case "currentschema", "searchpath":
		return s.setSearchPath(p.value)
	case "username":
		s.query.Set("user", p.value)
	case "logintimeout":
		_, err := p.count("seconds")
		s.query.Set("connect_timeout", p.value)
		return err
	case "fallbackapplicationname":
		if !s.query.Has("application_name") {
			s.query.Set("application_name", p.value)
		}
	case "servertimezone": // RMQ stores times as numbers
	case "sockettimeout":
		return errors.New("is not one of pgx's: remove it, or write statement_timeout, in milliseconds")
	case "hostaddr":
		return errors.New("is not one of pgx's: write the address in place of the host")
	default:
		isSetting, err := takeForeign(p)
		if isSetting {
			s.query.Set(strings.ToLower(p.name), p.value)
		}
		return err
	}
	return nil
}

func (s *postgresURL) setSearchPath(path string) error {
	if earlier := s.query.Get("search_path"); earlier != "" && strings.Trim(earlier, `"`) != strings.Trim(path, `"`) {
		return errors.New("names another schema than an earlier one does: remove one")
	}
	s.query.Set("search_path", path)
	return nil
}

// explain rewrites pgx's error, which quotes the URL and so can quote the password.
func (s *postgresURL) explain(err error) error {
	failure, ok := errors.AsType[*pgconn.ParseConfigError](err)
	if ok {
		failure.ConnString = ""
	}
	_, reason, found := strings.Cut(withoutPath(err), "cannot parse ``: ")
	switch {
	case !found || strings.HasPrefix(reason, "failed to parse as URL"):
		return errors.New("the postgres:// URL is malformed, as when a % or a space in it is not percent-encoded")
	case strings.Contains(reason, "sslkey") && s.tls.hasHalfAPair():
		return errHalfAPair
	}
	return errors.New("the postgres:// URL: " + strings.NewReplacer("CA file", "sslrootcert", "CA to cert pool", "sslrootcert", "read cert", "read sslcert").Replace(reason))
}
