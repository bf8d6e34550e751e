package database_test

import (
	"net/url"
	"regexp"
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
	special := regexp.MustCompile(`(?i)ssl|tls|user|password|socket`) // these name files, or take the place of a part of the URL
	f.Fuzz(func(t *testing.T, user, password, name, query string) {
		const secret = "hunter2"
		if lower := strings.ToLower(query); strings.Contains(lower, secret) || special.MatchString(lower+name) {
			return
		}
		u := url.URL{Scheme: "mysql", User: url.UserPassword(user, secret+password), Host: "db.invalid", Path: "/d" + name, RawQuery: query}
		configs, err := database.MySQLConfigs(u.String())
		if err != nil {
			require.NotEmpty(t, query)
			require.NotContains(t, err.Error(), secret)
			return
		}
		config := configs[0]
		require.Equal(t, []string{user, secret + password, "d" + name, "db.invalid:3306"}, []string{config.User, config.Passwd, config.DBName, config.Addr})
	})
}
