package database

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // for the parameter loc, in an image that has no zone files

	mysqldriver "github.com/go-sql-driver/mysql"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// mysqlParameters are those that the driver reads itself, apart from tls and the character set.
var mysqlParameters = strings.Fields(`allowAllFiles allowCleartextPasswords allowFallbackToPlaintext allowNativePasswords allowOldPasswords
	checkConnLiveness clientFoundRows columnsWithAlias compress connectionAttributes interpolateParams loc maxAllowedPacket multiStatements
	parseTime readTimeout rejectReadOnly serverPubKey timeout timeTruncate tinyInt1IsBool writeTimeout`)

var errMySQLForm = errors.New("the URL must look like " + mysqlForm + ", with special characters percent-encoded")

// MySQLConfigs turns a mysql:// URL into the driver's settings, one for each of its hosts and in their order.
// Those for the server are their Params.
func MySQLConfigs(rawURL string) ([]*mysqldriver.Config, error) {
	s, err := parseMySQLURL(rawURL)
	if err != nil {
		return nil, err
	}
	shared, err := s.config()
	if err != nil {
		return nil, err
	}
	var configs []*mysqldriver.Config
	for _, address := range s.hosts {
		config := shared.Clone()
		host, port, ok := splitMySQLHost(address)
		switch {
		case s.socket != "" && len(s.hosts) == 1:
			config.Net, config.Addr = "unix", s.socket
		case !ok || s.socket != "":
			return nil, errMySQLForm
		default:
			config.Addr = net.JoinHostPort(host, port)
		}
		if config.TLS != nil {
			config.TLS.ServerName = cmp.Or(host, "localhost")
		}
		configs = append(configs, config)
	}
	return configs, nil
}

// MySQLTimeZone returns the zone in which a Java program with this URL writes its times, or "" if the URL names none.
func MySQLTimeZone(rawURL string) (string, error) {
	s, err := parseMySQLURL(rawURL)
	if err != nil {
		return "", err
	}
	return s.zone, nil
}

// mysqlURL is a URL in the driver's words.
type mysqlURL struct {
	user, password, database, socket, zone string
	hosts                                  []string
	jdbc                                   bool
	tls                                    tlsRequest
	query                                  url.Values
}

func parseMySQLURL(rawURL string) (*mysqlURL, error) {
	u, err := parseServerURL(rawURL, "mysql")
	if err != nil {
		return nil, err
	}
	at := strings.LastIndexByte(u.authority, '@')
	s := &mysqlURL{hosts: strings.Split(u.authority[at+1:], ","), database: u.database, jdbc: u.jdbc, query: url.Values{}}
	s.user, s.password, _ = strings.Cut(u.authority[:max(at, 0)], ":")
	for _, part := range []*string{&s.user, &s.password, &s.database} {
		if *part, err = url.PathUnescape(*part); err != nil {
			return nil, errMySQLForm
		}
	}
	if s.database == "" {
		return nil, errMySQLForm
	}
	return s, eachParameter(u.parameters, s.take)
}

// splitMySQLHost also reads the driver's own tcp(HOST:PORT).
func splitMySQLHost(address string) (host, port string, ok bool) {
	address = strings.TrimSpace(address)
	if inner, found := strings.CutPrefix(address, "tcp("); found {
		address = strings.TrimSuffix(inner, ")")
	}
	u, err := url.Parse("mysql://" + address)
	if err != nil || (strings.Count(address, ":") > 1 && address[0] != '[') {
		return "", "", false
	}
	host, port = u.Hostname(), cmp.Or(u.Port(), "3306")
	number, err := strconv.ParseUint(port, 10, 16)
	return host, port, err == nil && number > 0 && host != "" && u.Fragment == "" && !strings.ContainsAny(host, "()=")
}

func (s *mysqlURL) take(p parameter) error {
	if known, err := s.tls.take(p, s.jdbc); known {
		return err
	}
	if i := slices.IndexFunc(mysqlParameters, func(name string) bool { return strings.EqualFold(name, p.name) }); i >= 0 {
		return s.setOwn(mysqlParameters[i], p.value)
	}
	if strings.EqualFold(p.name, "characterSetResults") || strings.EqualFold(p.name, "timezone") {
		return nil // RMQ sets its own character set, and stores times as numbers
	}
	switch p.key() {
	case "user", "username":
		s.user = p.value
	case "password":
		s.password = p.value
	case "socket", "unixsocket", "socketpath":
		s.socket = p.value
	case "servertimezone", "connectiontimezone":
		if !p.is("server") {
			s.zone = strings.ReplaceAll(p.value, " ", "+") // GMT+8 is seldom percent-encoded
		}
	case "usecompression":
		return s.setOwn("compress", p.value)
	case "connecttimeout":
		return s.setTimeouts(p, "timeout")
	case "sockettimeout":
		return s.setTimeouts(p, "readTimeout", "writeTimeout")
	case "readtimeout":
		return s.setTimeouts(p, "readTimeout")
	case "writetimeout":
		return s.setTimeouts(p, "writeTimeout")
	case "schema", "currentschema", "searchpath":
		if p.value != s.database {
			return errors.New("is PostgreSQL's: remove it, and name the database after the host, as in " + mysqlForm)
		}
	case "sessionvariables":
		return errors.New("is JDBC's: write each variable as a parameter of its own, as in ?sql_log_bin=1&lock_wait_timeout=60")
	case "channelbinding":
		return errors.New("is PostgreSQL's: remove it, and write sslmode=verify-full")
	case "applicationname", "programname":
		return errors.New("is not one of the Go driver's: write connectionAttributes=program_name:NAME")
	default:
		isSetting, err := takeForeign(p)
		if isSetting {
			s.query.Set(p.name, p.value)
		}
		return err
	}
	return nil
}

// setTimeouts reads connectTimeout in milliseconds, as Java and Node.js do, and connect_timeout in seconds, as all others do.
func (s *mysqlURL) setTimeouts(p parameter, names ...string) error {
	unit, word := time.Millisecond, "milliseconds"
	if strings.ContainsAny(p.name, "_-") {
		unit, word = time.Second, "seconds"
	}
	n, err := p.count(word)
	for _, name := range names {
		s.query.Set(name, (time.Duration(n) * unit).String())
	}
	return err
}

// setOwn tries one of the driver's parameters alone, because the driver's errors do not name it.
func (s *mysqlURL) setOwn(name, value string) error {
	if strings.Contains(strings.ToLower(name), "timeout") || name == "timeTruncate" {
		var d spec.Duration
		if d.UnmarshalText([]byte(value)) != nil {
			return errors.New("must be " + spec.DurationForm)
		}
		value = d.String()
	}
	if _, err := mysqldriver.ParseDSN("/?" + name + "=" + url.QueryEscape(value)); err != nil {
		return errors.New("has a value that the Go MySQL driver does not take: correct or remove it")
	}
	s.query.Set(name, value)
	return nil
}

// config has all but the address.
func (s *mysqlURL) config() (*mysqldriver.Config, error) {
	mode, err := s.tls.mode()
	if err != nil {
		return nil, err
	}
	config, err := mysqldriver.ParseDSN("/?" + s.query.Encode())
	if err != nil {
		return nil, errMySQLForm
	}
	if config.AllowFallbackToPlaintext && mode >= tlsRequire {
		return nil, errors.New("the parameter allowFallbackToPlaintext contradicts the demand for TLS: remove it, or write sslmode=prefer")
	}
	if config.TLS, err = s.tls.config(mode); err != nil {
		return nil, err
	}
	config.AllowFallbackToPlaintext = config.AllowFallbackToPlaintext || mode == tlsAllow || mode == tlsPrefer
	config.User, config.Passwd, config.DBName = s.user, s.password, s.database
	config.Logger = &mysqldriver.NopLogger{}
	return config, config.Apply(mysqldriver.Charset("utf8mb4", ""))
}
