package deploy

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/settings"
	"github.com/reliable-message/rmq/rmq-runtime/tlstest"
)

const wrongAuthority = "certificate signed by unknown authority"

// serverEnv makes a port demand TLS and a client certificate.
func serverEnv(prefix string, files tlstest.Files) []string {
	return []string{prefix + "_TLS_CERT=" + files.Cert, prefix + "_TLS_KEY=" + files.Key, prefix + "_TLS_CLIENT_CA=" + files.CA}
}

func clientEnv(prefix string, files tlstest.Files) []string {
	return []string{prefix + "_TLS_CERT=" + files.Cert, prefix + "_TLS_KEY=" + files.Key, prefix + "_TLS_CA=" + files.CA}
}

func clientTLS(t *testing.T, files tlstest.Files) *tls.Config {
	t.Helper()
	config, err := settings.ClientTLS{CA: files.CA, Cert: files.Cert, Key: files.Key}.Config("")
	require.NoError(t, err)
	return config
}

// distrusting returns a client's own certificate, with an authority that did not sign the server's.
func distrusting(t *testing.T, files tlstest.Files) tlstest.Files {
	t.Helper()
	files.CA = tlstest.New(t).CA
	return files
}

// unwelcome lists clients that a server with these files must not serve.
func unwelcome(t *testing.T, files tlstest.Files) map[string]*tls.Config {
	t.Helper()
	stranger := tlstest.New(t)
	stranger.CA = files.CA
	return map[string]*tls.Config{
		"it trusts another authority":        clientTLS(t, distrusting(t, files)),
		"it has no certificate":              clientTLS(t, tlstest.Files{CA: files.CA}),
		"its certificate has another issuer": clientTLS(t, stranger),
	}
}

// status asks the JSON API for something that takes a call to the service.
func status(t *testing.T, system *harness.System, scheme string, config *tls.Config) (int, error) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, scheme+"://"+system.Consoles[0].HTTPAddr+"/api/v1/queues", nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+system.Token)
	client := http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func TestRPCAndHTTPOverTLS(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]harness.Config{"rmq serve": {}, "three daemons": {Services: 1, Schedulers: 1, Consoles: 1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rpc, web := tlstest.New(t), tlstest.New(t)
			config.Env = append(append(serverEnv("RMQ_RPC", rpc), serverEnv("RMQ_HTTP", web)...), clientEnv("RMQ_SERVICE", rpc)...)
			system := harness.Start(t, config)

			awaitScheduler(system.Fixture(t, func(sdk *rmq.Config) { sdk.TLS = clientTLS(t, rpc) }))
			code, err := status(t, system, "https", clientTLS(t, web))
			require.NoError(t, err)
			assert.Equal(t, http.StatusOK, code)

			refused := unwelcome(t, rpc)
			refused["it speaks plain text"] = nil
			for why, config := range refused {
				sdk := system.ClientConfig()
				sdk.TLS, sdk.RetryFor = config, -1
				_, err := harness.NewClient(t, sdk).GetQueue(t.Context(), "unchecked")
				assert.ErrorIs(t, err, spec.Unavailable, why)
			}
			for why, config := range unwelcome(t, web) {
				_, err := status(t, system, "https", config)
				assert.Error(t, err, why)
			}
			code, _ = status(t, system, "http", nil)
			assert.NotEqual(t, http.StatusOK, code)
		})
	}
}

func TestDaemonsRefuseAServiceFromAnotherAuthority(t *testing.T) {
	t.Parallel()
	files := tlstest.New(t)
	system := harness.New(t, harness.Config{
		Services: 1, Schedulers: 1, Consoles: 1,
		Env: append(serverEnv("RMQ_RPC", files), clientEnv("RMQ_SERVICE", distrusting(t, files))...),
	})
	system.Services[0].Start()
	system.Consoles[0].Start()
	system.Schedulers[0].Launch()
	awaitLog(t, system.Schedulers[0], wrongAuthority)
	awaitStatus(t, system.Schedulers[0], "/readyz", http.StatusServiceUnavailable)
	code, err := status(t, system, "http", nil)
	require.NoError(t, err)
	assert.Equal(t, http.StatusServiceUnavailable, code)
}

func TestBrokerOverTLS(t *testing.T) {
	t.Parallel()
	files, server := tlstest.New(t), servertest.NewPrivate(t, "rabbitmq")
	secure, err := url.Parse(server.URL)
	require.NoError(t, err)
	secure.Scheme, secure.Host = "amqps", "127.0.0.1:"+server.Port("tls")
	server.Config = fmt.Sprintf(`listeners.ssl.default = %s
ssl_options.cacertfile = %s
ssl_options.certfile = %s
ssl_options.keyfile = %s
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = true`, secure.Host, files.CA, files.Cert, files.Key)
	server.Start()

	system := harness.Start(t, harness.Config{AMQP: []string{secure.String()}, Env: clientEnv("RMQ_AMQP", distrusting(t, files))})
	service, f := system.Services[0], system.Fixture(t, func(sdk *rmq.Config) { sdk.AMQPTLS = clientTLS(t, files) })
	f.Declare(rmq.Queue{Name: "orders"})
	id := f.Send(rmq.Message{Queue: "orders"})
	awaitLog(t, service, wrongAuthority)
	f.Await(rmq.Ready, id)

	service.Stop()
	service.Env = append(service.Env, clientEnv("RMQ_AMQP", files)...)
	service.Start()
	f.Await(rmq.Sent, id)

	complaints := make(logLines, 1)
	f.ConsumeWith(f.ClientWith(func(sdk *rmq.Config) {
		sdk.AMQPTLS, sdk.Logger = clientTLS(t, distrusting(t, files)), slog.New(slog.NewTextHandler(complaints, nil))
	}), rmq.ConsumerConfig{Queue: "orders"}, nil)
	assert.Contains(t, <-complaints, wrongAuthority)
	f.Await(rmq.Sent, id)

	f.Consume("orders", nil)
	f.Await(rmq.Done, id)
}

// logLines keeps the lines that it has room for.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func TestDatabaseOverTLS(t *testing.T) {
	t.Parallel()
	for kind, start := range map[string]func(*testing.T, *servertest.Private, tlstest.Files){"postgres": startPostgres, "mysql": startMySQL} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			files, server := tlstest.New(t), servertest.NewPrivate(t, kind)
			start(t, server, files)
			plain, _, _ := strings.Cut(server.URL, "?")
			with := func(files tlstest.Files) string {
				return plain + "?" + url.Values{"sslrootcert": {files.CA}, "sslcert": {files.Cert}, "sslkey": {files.Key}}.Encode()
			}

			f := harness.Own(t, harness.Config{DB: with(files)})
			f.Declare(rmq.Queue{Name: "orders"})
			f.Consume("orders", nil)
			f.Await(rmq.Done, f.Send(rmq.Message{Queue: "orders"}))

			// In MySQL's words, each mode gets through to a server that demands TLS, and checks no more than it says.
			client := plain + "?ssl-cert=" + files.Cert + "&ssl-key=" + files.Key
			for _, query := range []string{"&ssl-mode=REQUIRED", "&ssl-mode=PREFERRED", "&ssl-mode=VERIFY_CA&ssl-ca=" + files.CA} {
				db, err := database.Open(t.Context(), database.Config{URL: client + query})
				require.NoError(t, err, query)
				require.NoError(t, db.Close())
			}

			for db, says := range map[string]string{
				client + "&ssl-mode=VERIFY_CA":     wrongAuthority,
				with(distrusting(t, files)):        wrongAuthority,
				plain + "?sslrootcert=" + files.CA: "valid client certificate|Access denied",
				server.URL:                         "no encryption|Access denied",
			} {
				assert.Regexp(t, "--db: .*("+says+")", refusal(t, harness.New(t, harness.Config{Services: 1, DB: db}).Services[0]))
			}
		})
	}
}

// startPostgres starts a server that demands TLS and a client certificate.
func startPostgres(t *testing.T, server *servertest.Private, files tlstest.Files) {
	t.Helper()
	// Under root the server runs as nobody, who cannot enter a test's folder and must own the key.
	dir, err := os.MkdirTemp("", "rmq-tls") //nolint:usetesting // see above
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	for setting, content := range map[string]string{
		"ssl_ca_file": read(t, files.CA), "ssl_cert_file": read(t, files.Cert), "ssl_key_file": read(t, files.Key),
		"hba_file": "hostssl all all 127.0.0.1/32 md5 clientcert=verify-ca\n",
	} {
		server.Config += fmt.Sprintf("%s = '%s'\n", setting, write(t, filepath.Join(dir, setting), content))
	}
	if os.Geteuid() == 0 {
		run(t, nil, "chown", "-R", "nobody", dir)
	}
	server.Config += "ssl = on"
	server.Start()
}

// startMySQL starts a server that demands TLS and a client certificate.
func startMySQL(t *testing.T, server *servertest.Private, files tlstest.Files) {
	t.Helper()
	server.Config = fmt.Sprintf("ssl_ca = %s\nssl_cert = %s\nssl_key = %s", files.CA, files.Cert, files.Key)
	server.Start()
	_, err := daltest.Connect(t, server.URL).ExecContext(t.Context(), "ALTER USER 'rmq'@'127.0.0.1' REQUIRE X509")
	require.NoError(t, err)
}
