package database_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-dal/database"
)

// parse reads a server's URL. Nothing in this file dials.
func parse(url string) error {
	dialect, err := database.DialectOf(url)
	switch dialect {
	case "postgres":
		_, err = database.PostgresConfig(url)
	case "mysql":
		_, err = database.MySQLConfigs(url)
	}
	return err
}

func TestPastedPostgresURLsNameTheSameDatabase(t *testing.T) {
	t.Parallel()
	const rest = "app:p%40ss@db.invalid:6543/shop"
	for _, url := range []string{
		" 'postgres://" + rest + "'\n",
		`export DATABASE_URL="postgresql://` + rest + `?pgbouncer=true&supa=base-pooler.x&"`,
		"psql 'postgresql://" + rest + "?sslmode=require&channel_binding=require'",
		"POSTGRESQL+psycopg2://" + rest + "?keepalives=1&keepalives_idle=30&gssencmode=disable",
		"jdbc:postgresql://db.invalid:6543/shop?user=app&amp;password=p%40ss&amp;prepareThreshold=0&amp;targetServerType=primary",
		"postgres://" + rest + "?serverVersion=16&charset=utf8&default_query_exec_mode=exec&sslmode=prefer&sslrootcert=",
	} {
		config, err := database.PostgresConfig(url)
		require.NoError(t, err, url)
		assert.Equal(t, []string{"app", "p@ss", "db.invalid", "shop"}, []string{config.User, config.Password, config.Host, config.Database}, url)
		assert.EqualValues(t, 6543, config.Port)
		assert.Empty(t, config.RuntimeParams, url)
	}
}

func TestPostgresParametersKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	for query, want := range map[string]map[string]string{
		"schema=My%22Shop":                         {"search_path": `"My""Shop"`},
		"currentSchema=rmq,public":                 {"search_path": "rmq,public"},
		"schema=rmq&search_path=rmq":               {"search_path": "rmq"},
		"options=-c%20search_path=rmq":             {"options": "-c search_path=rmq"},
		"ApplicationName=a+b&TimeZone=UTC":         {"application_name": "a+b", "timezone": "UTC"},
		"statement_timeout=5s&pg_hint_plan.on=off": {"statement_timeout": "5s", "pg_hint_plan.on": "off"},
	} {
		config, err := database.PostgresConfig("postgres://app@db.invalid/shop?connectTimeout=7&" + query)
		require.NoError(t, err, query)
		assert.Equal(t, want, config.RuntimeParams, query)
		assert.Equal(t, 7*time.Second, config.ConnectTimeout)
	}
}

func TestPastedMySQLURLsNameTheSameDatabase(t *testing.T) {
	t.Parallel()
	for _, url := range []string{
		`"mysql://app:p%40ss@db.invalid:3307/shop?connect_timeout=5"`,
		"mysql+pymysql://app:p@ss@db.invalid:3307/shop?charset=utf8mb4&timeout=5s",
		"mysql://app:p%40ss@tcp(db.invalid:3307)/shop?parseTime=True&loc=Asia%2FShanghai&timeout=5s",
		"mysql2://app:p%40ss@db.invalid:3307/shop?reconnect=true&encoding=utf8&connect_timeout=5",
		"jdbc:mariadb:sequential://db.invalid:3307/shop?user=app&password=p%40ss&connectTimeout=5000",
		"jdbc:mysql://app:p%40ss@db.invalid:3307/shop?useUnicode=true&characterEncoding=UTF-8&useSSL=false&serverTimezone=GMT%2B8&autoReconnect=true" +
			"&allowPublicKeyRetrieval=true&zeroDateTimeBehavior=convertToNull&rewriteBatchedStatements=true&characterSetResults=utf8&connectTimeout=5000",
	} {
		configs, err := database.MySQLConfigs(url)
		require.NoError(t, err, url)
		require.Len(t, configs, 1)
		c := configs[0]
		assert.Equal(t, []string{"app", "p@ss", "tcp", "db.invalid:3307", "shop"}, []string{c.User, c.Passwd, c.Net, c.Addr, c.DBName}, url)
		assert.Equal(t, 5*time.Second, c.Timeout, url)
		assert.Empty(t, c.Params, url)
	}
}

func TestMySQLParametersKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	const url = "mysql://app@/shop?unix_socket=/run/db.sock&time_zone='%2B08:00'&character_set_results=latin1&socketTimeout=1500&readTimeout=1d&serverTimezone=GMT+8"
	configs, err := database.MySQLConfigs(url)
	require.NoError(t, err)
	c := configs[0]
	assert.Equal(t, []string{"unix", "/run/db.sock"}, []string{c.Net, c.Addr})
	assert.Equal(t, map[string]string{"time_zone": "'+08:00'", "character_set_results": "latin1"}, c.Params)
	assert.Equal(t, []time.Duration{24 * time.Hour, 1500 * time.Millisecond}, []time.Duration{c.ReadTimeout, c.WriteTimeout})
	zone, err := database.MySQLTimeZone(url)
	require.NoError(t, err)
	assert.Equal(t, "GMT+8", zone)
}

func TestEachMySQLHostGetsItsOwnAddressAndTLSName(t *testing.T) {
	t.Parallel()
	configs, err := database.MySQLConfigs("mysql://app:a,b@one.invalid,[2001:db8::1]:3307,[2001:db8::2],two.invalid:1/shop?tls=true")
	require.NoError(t, err)
	var got []string
	for _, c := range configs {
		got = append(got, c.Addr+" "+c.TLS.ServerName)
		assert.Equal(t, "a,b", c.Passwd)
	}
	assert.Equal(t, []string{"one.invalid:3306 one.invalid", "[2001:db8::1]:3307 2001:db8::1", "[2001:db8::2]:3306 2001:db8::2", "two.invalid:1 two.invalid"}, got)
	for _, hosts := range []string{"a,", ",a", "a:0", "a:99999", "a:x", "[::1", "2001:db8::1", "address=(host=a)"} {
		assert.ErrorContains(t, parse("mysql://app@"+hosts+"/shop"), "must look like", hosts)
	}
}

func TestEveryWayToAskForTLSMeansTheSameOnBothServers(t *testing.T) {
	t.Parallel()
	describe := func(hasTLS, mayBePlain, skipsName, checksChain bool) string {
		switch {
		case !hasTLS:
			return "disable"
		case mayBePlain:
			return "prefer"
		case !skipsName:
			return "verify-full"
		case checksChain:
			return "verify-ca"
		}
		return "require"
	}
	for want, queries := range map[string]string{
		"disable": "sslmode=disable ssl-mode=DISABLED useSSL=false ssl=0 tls=false useSSL=false&verifyServerCertificate=false&requireSSL=false",
		"prefer":  "sslmode=prefer sslMode=PREFERRED tls=preferred",
		"require": `sslmode=require ssl-mode=REQUIRED ssl_mode=Required SSLMODE=no-verify sslMode=trust ssl=true ssl=require useSSL=true requireSSL=true
			useSSL=true&requireSSL=false useSSL=true&verifyServerCertificate=false tls=skip-verify sslaccept=accept_invalid_certs sslmode=prefer&ssl=on
			ssl={"rejectUnauthorized":false} useSSL=true&enabledTLSProtocols=TLSv1.2`,
		"verify-ca": "sslmode=verify-ca ssl-mode=VERIFY_CA useSSL=true&verifyServerCertificate=true ssl_verify_cert=True",
		"verify-full": `sslmode=verify-full sslMode=VERIFY_IDENTITY tls=true sslaccept=strict sslmode=require&sslaccept=strict sslrootcert=system
			ssl={"rejectUnauthorized":true} ssl_verify_cert=true&ssl_verify_identity=true`,
	} {
		for query := range strings.FieldsSeq(queries) {
			pg, err := database.PostgresConfig("postgres://app@db.invalid/shop?" + query)
			require.NoError(t, err, query)
			on := pg.TLSConfig != nil
			assert.Equal(t, want, describe(on, len(pg.Fallbacks) > 0, on && pg.TLSConfig.InsecureSkipVerify, on && pg.TLSConfig.VerifyPeerCertificate != nil), query)
			assert.Empty(t, pg.RuntimeParams, query)

			configs, err := database.MySQLConfigs("mysql://app@db.invalid/shop?" + query)
			require.NoError(t, err, query)
			my := configs[0]
			on = my.TLS != nil
			assert.Equal(t, want, describe(on, my.AllowFallbackToPlaintext, on && my.TLS.InsecureSkipVerify, on && my.TLS.VerifyConnection != nil), query)
			assert.Empty(t, my.Params, query)
		}
	}
	for query, unverified := range map[string]bool{"": false, "&sslfactory=org.postgresql.ssl.NonValidatingFactory": true, "&sslmode=require": true} {
		config, err := database.PostgresConfig("jdbc:postgresql://db.invalid/shop?user=app&ssl=true" + query)
		require.NoError(t, err)
		assert.Equal(t, unverified, config.TLSConfig.InsecureSkipVerify, query)
	}
}

func TestWhatCannotWorkIsRefusedByNameAndWithoutThePassword(t *testing.T) {
	t.Parallel()
	refused := func(url, says string) {
		t.Helper()
		if err := parse(url); assert.Error(t, err, url) {
			assert.Regexp(t, says, err.Error(), url)
			assert.NotContains(t, err.Error(), "hunter", url)
		}
	}
	const postgres, mysql = "postgres://app:hunter2@db.invalid/shop", "mysql://app:hunter2@db.invalid/shop"
	for tail, says := range map[string]string{
		"?pool_max_conns=5":                        "pool_max_conns .*--db-pool-size",
		"?connection_limit=5&pool_timeout=0":       "connection_limit .*--outbox-pool-size; the parameter pool_timeout ",
		"?sslrootcert=":                            "sslrootcert names no file",
		"?sslcert=&sslkey=":                        "sslcert names no file",
		"?sslmode=hunter":                          "sslmode must be disable, ",
		"?ssl":                                     "ssl must be true or false",
		"?tls=custom":                              "tls must be true, .*sslrootcert",
		"?ssl_mdoe=require":                        "ssl_mdoe .*sslmode=verify-full",
		"?encrypt=true":                            "encrypt .*sslmode=verify-full",
		"?sslidentity=a.p12&sslpassword=hunter2":   "sslidentity .*sslcert and sslkey",
		"?trustCertificateKeyStorePassword=hunter": "trustCertificateKeyStorePassword .*sslrootcert",
		"?sslmode=require&useSSL=false":            "sslmode and useSSL contradict",
		"?sslmode=require&sslmode=disable":         "sslmode and sslmode contradict",
		"?ssl-ca=ca.pem&tls=skip-verify":           "ssl-ca and tls contradict",
		"?sslcert=ca.pem&sslaccept=strict":         "Prisma's sslcert, with sslrootcert",
		"?sslrootcert=hunter.pem":                  "sslrootcert: cannot read the file",
		"?sslcert=hunter.pem&sslkey=hunter":        "sslkey: cannot read the file",
		"?tlsVersions=TLSv1":                       "tlsVersions must allow",
		"?gssencmode=require":                      "gssencmode=disable",
		"?connectTimeout=soon":                     "connect_?[tT]imeout",
		"?someOption=hunter":                       "someOption is not one",
		"?password=hunter&hunter=2&hunter":         "after password .*%26",
		"?password=hunter%zz":                      "parameter 1 .*percent-encoded",
		"&sslmode=require":                         "wrong place",
		";useSSL=true":                             "wrong place",
		"?charset=utf8?sslmode=require":            "wrong place",
		"?charset=utf8;tls=true":                   "wrong place",
	} {
		refused(postgres+tail, says)
		refused(mysql+tail, says)
	}
	for url, says := range map[string]string{
		postgres + "?schema=a&currentSchema=b":                     "currentSchema names another schema",
		postgres + "?channel_binding=maybe":                        "channel_binding",
		postgres + "?socketTimeout=5":                              "socketTimeout .*statement_timeout",
		mysql + "?schema=public":                                   "schema is PostgreSQL's",
		mysql + "?parseTime=maybe":                                 "parseTime has a value",
		mysql + "?timeout=5":                                       "timeout must be a number and a unit",
		mysql + "?tls=true&allowFallbackToPlaintext=true":          "allowFallbackToPlaintext contradicts",
		mysql + "?ssl-mode=REQUIRED&allowFallbackToPlaintext=true": "allowFallbackToPlaintext contradicts",
		"mysql+ssl://app:hunter2@db.invalid/shop":                  "must start with",
		"app:hunter2@tcp(db.invalid:3306)/shop":                    "Go driver's DSN, write mysql://",
		"mysql:hunter2@tcp(db.invalid:3306)/shop":                  "Go driver's DSN, write mysql://",
		"host=db.invalid password=hunter2 dbname=shop":             "in place of host=",
	} {
		refused(url, says)
	}
}

func TestSQLiteURLsNeverNameAFileThatNobodyMeant(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	t.Chdir(dir)
	const old = "old.db?_pragma=synchronous(OFF)" // as the first release named it
	for _, name := range []string{old, ":memory:", "old.db"} {
		require.NoError(t, os.WriteFile(name, nil, 0o600))
	}
	for url, want := range map[string]string{
		"sqlite:x.db":                        "x.db",
		"sqlite://x.db":                      "x.db",
		"'sqlite3:./x.db'":                   "x.db",
		"jdbc:sqlite:x.db":                   "x.db",
		"sqlite:a%20b#1.db":                  "a%20b#1.db",
		"sqlite://" + dir + "/x.db":          "x.db",
		"sqlite+pysqlite:///" + dir + "/x":   "x",
		"file:a%20b.db?mode=rwc":             "a b.db",
		"file://" + dir + "/x.db":            "x.db",
		"sqlite:file:x.db?cache=shared":      "x.db",
		"sqlite:old.db?mode=rw":              "old.db",
		"sqlite:" + old:                      old,
		"sqlite::memory:":                    ":memory:",
		database.SQLiteURL("a?b=%#'"):        "a?b=%#'",
		database.SQLiteURL("/" + dir + "/x"): "x",
		"sqlite:x.db?_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_fk=1": "x.db",
	} {
		file, err := database.ParseSQLiteURL(url)
		require.NoError(t, err, url)
		assert.Equal(t, filepath.Join(dir, want), file.Path, url)
	}
	file, err := database.ParseSQLiteURL("file:x.db?_pragma=busy_timeout%3D30000")
	require.NoError(t, err)
	assert.Contains(t, file.DSN("mode=rw"), "?_pragma=busy_timeout(30000)&mode=rw")

	require.NoError(t, os.Remove(":memory:"))
	for url, says := range map[string]string{
		"sqlite:x.db?_pragma=synchronous(OFF)": "_pragma with synchronous must be FULL",
		"sqlite:x.db?_journal_mode=DELETE":     "_journal_mode is not one",
		"sqlite:x.db?mode=ro":                  "mode is not one",
		"sqlite:x.db?mode=rw":                  "mode=rw forbids",
		"file:x.db?mode=memory":                "in memory",
		"sqlite::memory:":                      "in memory",
		"file::memory:?cache=shared":           "in memory",
		"sqlite:///:memory:":                   "in memory",
		"sqlite://":                            "in memory",
		"sqlite:///x.db":                       "write sqlite:/x.db or sqlite:x.db",
		"sqlite:x.db&_fk=1":                    "a ? before any parameters",
		`sqlite:"x.db"`:                        "no quotes",
		"file://host/x.db":                     "file:///PATH",
	} {
		_, err := database.ParseSQLiteURL(url)
		assert.ErrorContains(t, err, says, url)
	}
}
