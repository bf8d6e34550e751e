package discovery

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	kitex "github.com/cloudwego/kitex/pkg/discovery"
	"github.com/cloudwego/kitex/pkg/rpcinfo"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/rmqetcd"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/settings"
	"github.com/reliable-message/rmq/rmq-runtime/tlstest"
)

const (
	folder    = "kitex/registry-etcd/rmq/"
	password  = "hunter2@,:#"
	tokenLife = 2 * time.Second
)

func TestMain(m *testing.M) { harness.Main(m) }

// etcd is a private etcd, as its administrator sees it.
type etcd struct {
	t     *testing.T
	hosts string
	tls   *tls.Config
}

func etcdAt(t *testing.T, url string) etcd {
	return etcd{t: t, hosts: strings.TrimPrefix(url, "etcd://")}
}

// startStrictEtcd demands TLS, a client certificate and a login, whose token soon expires.
func startStrictEtcd(t *testing.T, files tlstest.Files) etcd {
	t.Helper()
	signingKey := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(signingKey, []byte(rand.Text()), 0o600))
	server := servertest.NewPrivate(t, "etcd")
	server.Config = fmt.Sprintf(`bcrypt-cost: 4
auth-token: jwt,sign-method=HS256,priv-key=%s,ttl=%v
client-transport-security: {cert-file: %q, key-file: %q, trusted-ca-file: %q, client-cert-auth: true}`, signingKey, tokenLife, files.Cert, files.Key, files.CA)
	server.Start()
	e := etcdAt(t, server.URL)
	e.tls = clientTLS(t, files)
	e.demandLogin()
	return e
}

func clientTLS(t *testing.T, files tlstest.Files) *tls.Config {
	t.Helper()
	config, err := settings.ClientTLS{CA: files.CA, Cert: files.Cert, Key: files.Key}.Config("")
	require.NoError(t, err)
	return config
}

// do repeats requests until they succeed, each time on a new connection, because tests restart etcd.
func (e etcd) do(requests func(context.Context, *clientv3.Client) error) {
	e.t.Helper()
	harness.Until(e.t, "etcd has done as it was told", func() bool {
		ctx, cancel := context.WithTimeout(e.t.Context(), 10*time.Second)
		defer cancel()
		client, err := clientv3.New(clientv3.Config{
			Context: ctx, Endpoints: strings.Split(e.hosts, ","), TLS: e.tls, Username: "root", Password: password, Logger: zap.NewNop(),
		})
		if err == nil {
			defer client.Close()
			err = requests(ctx, client)
		}
		if err != nil {
			e.t.Log("etcd:", err)
		}
		return err == nil
	})
}

// demandLogin adds the users service and client, with the permissions that the manual names, and stranger, with none.
func (e etcd) demandLogin() {
	e.t.Helper()
	rights := map[string]clientv3.PermissionType{"service": clientv3.PermissionType(clientv3.PermReadWrite), "client": clientv3.PermissionType(clientv3.PermRead)}
	e.do(func(ctx context.Context, c *clientv3.Client) error {
		for _, name := range []string{"root", "service", "client", "stranger"} {
			_, _ = c.UserAdd(ctx, name, password) // an earlier attempt may have added them
			_, _ = c.RoleAdd(ctx, name)
			_, err := c.UserGrantRole(ctx, name, name)
			if right, has := rights[name]; has && err == nil {
				_, err = c.RoleGrantPermission(ctx, name, folder, clientv3.GetPrefixRangeEnd(folder), right)
			}
			if err != nil {
				return err
			}
		}
		_, err := c.AuthEnable(ctx)
		return err
	})
}

func (e etcd) url() string { return "etcd://" + e.hosts }

func (e etcd) urlOf(user string) string { return "etcd://" + user + ":" + password + "@" + e.hosts }

// key is a replica's key, without its folder.
type key struct {
	addr, value string
	lease       clientv3.LeaseID
}

func (e etcd) keys(folder string) (keys []key) {
	e.t.Helper()
	e.do(func(ctx context.Context, c *clientv3.Client) error {
		found, err := c.Get(ctx, folder, clientv3.WithPrefix())
		if err != nil {
			return err
		}
		for _, kv := range found.Kvs {
			keys = append(keys, key{strings.TrimPrefix(string(kv.Key), folder), string(kv.Value), clientv3.LeaseID(kv.Lease)})
		}
		return nil
	})
	return keys
}

// await waits until exactly these addresses are registered, each under a lease.
func (e etcd) await(addrs ...string) (keys []key) {
	e.t.Helper()
	harness.Until(e.t, fmt.Sprint("etcd lists ", addrs), func() bool {
		keys = e.keys(folder)
		return slices.EqualFunc(keys, slices.Sorted(slices.Values(addrs)), func(k key, addr string) bool { return k.addr == addr && k.lease != 0 })
	})
	return keys
}

func (e etcd) deleteKeys() {
	e.t.Helper()
	e.do(func(ctx context.Context, c *clientv3.Client) error {
		_, err := c.Delete(ctx, folder, clientv3.WithPrefix())
		return err
	})
}

// stockResolver knows only the format of kitex-contrib/registry-etcd, and like that module's resolver leaves the polling to Kitex.
func (e etcd) stockResolver() kitex.Resolver {
	e.t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: strings.Split(e.hosts, ","), Logger: zap.NewNop()})
	require.NoError(e.t, err)
	e.t.Cleanup(func() { _ = client.Close() })
	return kitex.SynthesizedResolver{
		NameFunc:   func() string { return e.hosts },
		TargetFunc: func(_ context.Context, target rpcinfo.EndpointInfo) string { return target.ServiceName() },
		ResolveFunc: func(ctx context.Context, service string) (kitex.Result, error) {
			result := kitex.Result{Cacheable: true, CacheKey: service}
			found, err := client.Get(ctx, "kitex/registry-etcd/"+service+"/", clientv3.WithPrefix())
			if err != nil || len(found.Kvs) == 0 {
				return result, errors.Join(errors.New("nothing found"), err)
			}
			for _, kv := range found.Kvs {
				var value struct {
					Network, Address string
					Weight           int
					Tags             map[string]string
				}
				if err := json.Unmarshal(kv.Value, &value); err != nil {
					return result, err
				}
				result.Instances = append(result.Instances, kitex.NewInstance(value.Network, value.Address, value.Weight, value.Tags))
			}
			return result, nil
		},
	}
}

func newRegistry(t *testing.T, config rmqetcd.Config) *rmqetcd.Registry {
	t.Helper()
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	registry, err := rmqetcd.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, registry.Close()) })
	return registry
}

// through makes an SDK client find the service in a registry.
func through(registry *rmqetcd.Registry) func(*rmq.Config) {
	return func(config *rmq.Config) { config.Addrs, config.Resolver = nil, registry }
}

func awaitLog(t *testing.T, p *harness.Process, text string) {
	t.Helper()
	harness.Until(t, fmt.Sprintf("%s logs %q", p, text), func() bool { return strings.Contains(p.Log(), text) })
}

func awaitGauge(t *testing.T, p *harness.Process, value string) {
	t.Helper()
	harness.Until(t, "rmq_registered is "+value, func() bool {
		_, metrics := p.Get("/metrics")
		return strings.Contains(metrics, "\nrmq_registered "+value+"\n")
	})
}
