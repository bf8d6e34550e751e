package database

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"

	mysqldriver "github.com/go-sql-driver/mysql"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// MySQLConfig turns a mysql:// URL into the driver's settings. The query holds the driver's parameters.
func MySQLConfig(rawURL string) (*mysqldriver.Config, error) {
	rawURL, err := spec.EscapeUserinfo(rawURL)
	if err != nil {
		return nil, err
	}
	u, err := url.Parse(rawURL)
	if err != nil || u.Hostname() == "" || len(u.Path) < 2 {
		return nil, errors.New("the URL must look like mysql://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded")
	}
	address := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	query := u.Query()
	query.Del("strict") // older drivers took it, and this one panics on it
	verified, err := takeMySQLTLS(query, u.Hostname())
	if err != nil {
		return nil, fmt.Errorf("the parameters of the mysql:// URL: %w", err)
	}
	config, err := mysqldriver.ParseDSN("tcp(" + address + ")/?" + query.Encode())
	if err != nil {
		return nil, fmt.Errorf("the parameters of the mysql:// URL: %w", err)
	}
	config.User, config.DBName = u.User.Username(), u.Path[1:]
	config.Passwd, _ = u.User.Password()
	config.TLS = cmp.Or(verified, config.TLS)
	config.Logger = &mysqldriver.NopLogger{}
	return config, config.Apply(mysqldriver.Charset("utf8mb4", ""))
}
