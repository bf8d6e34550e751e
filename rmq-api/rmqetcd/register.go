package rmqetcd

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/cloudwego/kitex/pkg/discovery"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// leaseSeconds is how long a killed replica stays registered.
	leaseSeconds = 15
	checkEvery   = time.Second
	// refusedPause spares etcd, for which each login is a costly hash.
	refusedPause = 5 * time.Second
	warnEvery    = time.Minute
)

// Registration keeps one replica's key in etcd. It is for the service; clients need none.
type Registration struct {
	registry   *Registry
	addr       string
	registered atomic.Bool

	lease   clientv3.LeaseID
	written bool // whether the key has been put under this lease
}

// NewRegistration prepares the key of a replica that listens on a host:port. Advertise, if set, is the HOST or HOST:PORT
// to register in its place, and an error is about it.
func (r *Registry) NewRegistration(listen, advertise string) (*Registration, error) {
	addr, err := r.location.advertised(listen, advertise)
	if err != nil {
		return nil, err
	}
	return &Registration{registry: r, addr: addr}, nil
}

// Registered reports whether the latest look at etcd found the key.
func (g *Registration) Registered() bool { return g.registered.Load() }

// Keep puts the key, and puts it back whenever it is gone, until ctx ends. It outlasts any failure of etcd, which it logs.
func (g *Registration) Keep(ctx context.Context) {
	var warned time.Time
	for {
		err := g.registry.do(ctx, g.ensure)
		if ctx.Err() != nil {
			return
		}
		switch was := g.registered.Swap(err == nil); {
		case err == nil && !was:
			g.registry.log.Info("registered", "key", g.key())
		case err != nil && (was || time.Since(warned) > warnEvery):
			warned = time.Now()
			g.registry.log.Warn("this replica is not registered; it serves, and keeps trying", "error", err.Error())
		}
		pause := checkEvery
		if errors.Is(err, ErrRefused) {
			pause = refusedPause
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// Withdraw deletes the key once Keep has returned, and reports whether clients can now see that it has gone.
// If etcd is down, the key goes when its lease ends.
func (g *Registration) Withdraw(ctx context.Context) bool {
	g.registered.Store(false)
	if g.lease == clientv3.NoLease {
		return false
	}
	// Revoking leaves the key alone if a successor at the same address has put it since.
	err := g.registry.do(ctx, func(ctx context.Context, etcd *clientv3.Client) error {
		if _, err := etcd.Revoke(ctx, g.lease); !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return err
		}
		return nil
	})
	if err != nil {
		g.registry.log.Warn("could not deregister; the key goes when its lease ends", "error", err.Error())
		return false
	}
	g.registry.log.Info("deregistered", "key", g.key())
	return true
}

func (g *Registration) key() string { return g.registry.location.folder + g.addr }

func (g *Registration) ensure(ctx context.Context, etcd *clientv3.Client) error {
	if unspecified(g.addr) {
		ip, err := g.registry.location.ownIP(ctx)
		if err != nil {
			return err
		}
		_, port, _ := net.SplitHostPort(g.addr)
		g.addr = net.JoinHostPort(ip.String(), port)
	}
	stored, err := etcd.Get(ctx, g.key())
	if err != nil {
		return err
	}
	if err := g.renewLease(ctx, etcd); err != nil {
		return err
	}
	value, err := json.Marshal(entry{Network: "tcp", Address: g.addr, Weight: discovery.DefaultWeight, Tags: map[string]string{}})
	if err != nil {
		return err
	}
	// Any lease will do, or replicas that advertise one address would overwrite each other for ever.
	if g.written && len(stored.Kvs) == 1 && stored.Kvs[0].Lease != 0 && bytes.Equal(stored.Kvs[0].Value, value) {
		return nil
	}
	_, err = etcd.Put(ctx, g.key(), string(value), clientv3.WithLease(g.lease))
	g.written = err == nil
	return err
}

// renewLease takes a new lease if there is none to renew.
func (g *Registration) renewLease(ctx context.Context, etcd *clientv3.Client) error {
	if g.lease != clientv3.NoLease {
		if _, err := etcd.KeepAliveOnce(ctx, g.lease); !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return err
		}
	}
	lease, err := etcd.Grant(ctx, leaseSeconds)
	if err == nil {
		g.lease, g.written = lease.ID, false
	}
	return err
}
