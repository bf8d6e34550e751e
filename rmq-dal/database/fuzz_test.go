package database_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-dal/database"
)

// Any login survives a mysql:// URL, and no parameter makes an error quote the password. Nothing is dialled.
func FuzzMySQLURL(f *testing.F) {
	f.Add("rmq", "p@ss:/?#", "my db", "timeout=5s")
	f.Add("", "", "/", "loc=%zz&parseTime=maybe")
	f.Add("rmq", "", "", "strict=true")
	f.Fuzz(func(t *testing.T, user, password, name, query string) {
		const secret = "hunter2"
		if lower := strings.ToLower(query); strings.Contains(lower, "ssl") || strings.Contains(lower, secret) {
			return // those parameters name files to read
		}
		u := url.URL{Scheme: "mysql", User: url.UserPassword(user, secret+password), Host: "db.invalid", Path: "/d" + name, RawQuery: query}
		config, err := database.MySQLConfig(u.String())
		if err != nil {
			require.NotEmpty(t, query)
			require.NotContains(t, err.Error(), secret)
			return
		}
		require.Equal(t, []string{user, secret + password, "d" + name, "db.invalid:3306"}, []string{config.User, config.Passwd, config.DBName, config.Addr})
	})
}
