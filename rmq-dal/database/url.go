package database

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

const mysqlForm = "mysql://USER:PASSWORD@HOST:PORT/DATABASE"

var (
	// pastedBefore is what comes along from a dashboard's psql command or from a line of a .env file.
	pastedBefore = regexp.MustCompile(`^(psql\s+|(export\s+)?[A-Z][A-Z0-9_]*\s*=\s*)`)
	// urlStart also matches JDBC's jdbc:mysql:loadbalance:// and SQLAlchemy's postgresql+psycopg://.
	urlStart = regexp.MustCompile(`(?is)^(jdbc:)?([a-z0-9]+)(\+\w+)?:(?:(?:loadbalance|replication|sequential|failover|aurora):(//))?(.*)$`)
	schemes  = map[string]string{
		"postgres": "postgres", "postgresql": "postgres", "mysql": "mysql", "mysql2": "mysql", "mariadb": "mysql",
		"sqlite": "sqlite", "sqlite3": "sqlite", "file": "sqlite",
	}
	goDSN        = regexp.MustCompile(`(^|@)(tcp|unix)\(|@/`)
	keywordsForm = regexp.MustCompile(`(?i)(^|[\s;])(host|server|dbname)\s*=`)
	// swallowedTLS is a parameter for TLS that a wrong separator has made part of something else.
	swallowedTLS = regexp.MustCompile(`(?i)[?&;,\s][\w-]*(ssl|tls)[\w-]*=`)
)

// pastedURL is a database's URL without what other programs put around it.
type pastedURL struct {
	// dialect is postgres, mysql or sqlite. scheme is as it was written, in lower case.
	dialect, scheme string
	jdbc            bool
	// rest follows the scheme's colon.
	rest string
}

// DialectOf tells whether a URL is one of postgres, mysql or sqlite.
func DialectOf(rawURL string) (string, error) {
	u, err := unwrap(rawURL)
	return u.dialect, err
}

func unwrap(rawURL string) (pastedURL, error) {
	rawURL = unquote(rawURL)
	text := unquote(pastedBefore.ReplaceAllString(rawURL, ""))
	if parts := urlStart.FindStringSubmatch(text); parts != nil && !mentionsTLS(parts[3]) {
		u := pastedURL{scheme: strings.ToLower(parts[2]), jdbc: parts[1] != "", rest: parts[4] + parts[5]}
		u.dialect = schemes[u.scheme]
		// A Go DSN starts with a user's name, which may well be mysql.
		if u.dialect == "sqlite" || (u.dialect != "" && strings.HasPrefix(u.rest, "//")) {
			return u, nil
		}
	}
	const start = "the database URL must start with postgres://, mysql:// or sqlite: and a path"
	switch {
	case strings.Contains(text, "://"):
	case goDSN.MatchString(text):
		return pastedURL{}, errors.New(start + "; in place of the Go driver's DSN, write " + mysqlForm)
	case keywordsForm.MatchString(rawURL):
		return pastedURL{}, errors.New(start + "; in place of host=… and the like, write SCHEME://USER:PASSWORD@HOST:PORT/DATABASE")
	}
	return pastedURL{}, errors.New(start)
}

func unquote(text string) string {
	text = strings.TrimSpace(text)
	if last := len(text) - 1; last > 0 && text[0] == text[last] && strings.ContainsRune("'\"`", rune(text[0])) {
		return strings.TrimSpace(text[1:last])
	}
	return text
}

// serverURL is the URL of a PostgreSQL or MySQL server.
type serverURL struct {
	pastedURL
	// authority and database are still percent-encoded.
	authority, database string
	parameters          []parameter
}

func parseServerURL(rawURL, dialect string) (*serverURL, error) {
	pasted, err := unwrap(rawURL)
	if err != nil || pasted.dialect != dialect {
		return nil, fmt.Errorf("the URL must look like %s://USER:PASSWORD@HOST:PORT/DATABASE", dialect)
	}
	escaped, err := spec.EscapeUserinfo(dialect + ":" + pasted.rest)
	if err != nil {
		return nil, err
	}
	u := &serverURL{pastedURL: pasted}
	location, query, _ := strings.Cut(strings.TrimPrefix(escaped, dialect+"://"), "?")
	u.authority, u.database, _ = strings.Cut(location, "/")
	unescape := url.QueryUnescape
	if dialect == "postgres" && !u.jdbc {
		unescape = url.PathUnescape // to libpq, a + is no space
	}
	if u.parameters, err = splitQuery(query, unescape); err != nil {
		return nil, err
	}
	swallowed := swallowedTLS.MatchString(location[strings.LastIndexByte(location, '@')+1:])
	for _, p := range u.parameters {
		swallowed = swallowed || swallowedTLS.MatchString(p.value)
	}
	if swallowed {
		return nil, errors.New("the URL has a parameter for TLS in the wrong place: write ? before the first parameter, and & before each other one")
	}
	return u, nil
}
