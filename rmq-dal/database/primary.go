package database

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// connectTimeout bounds a login, whatever the URL says.
const connectTimeout = 15 * time.Second

// use is what a connection is for, which decides its settings.
type use int

const (
	forWrites use = iota
	forReads
	// plain connections keep the settings that the database and the URL give them.
	plain
)

// host is one address in a database's URL.
type host struct {
	addr string
	// connect fails unless the server there can write.
	connect func(context.Context, use) (session, server, error)
}

// server is what a server that can write says of itself.
type server struct {
	// id tells it from another that the same address may lead to later.
	id string
	// cluster names its Galera cluster, if any.
	cluster string
	// impaired is set if it takes writes and may keep them waiting. That is a Galera node while it gives its data to one that
	// joins, and a PostgreSQL without its synchronous standby, such as a former primary that nobody has fenced.
	impaired bool
	// pooled is set if it answers through a pooler.
	pooled bool
	// keyspace is set if it is a vtgate.
	keyspace string
}

// driverConn is what both drivers' connections can do.
type driverConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
}

// session is a connection that stops being valid when it finds that its server cannot write.
type session interface {
	driverConn
	driver.Validator
	// inspect fails unless the server can write.
	inspect(context.Context) (server, error)
	// socket can be closed while another goroutine uses the session.
	socket() io.Closer
}

// place is a host, by its index, and the server that it led to.
type place struct {
	host int
	server
}

func (p place) is(other place) bool { return p.host == other.host && p.id == other.id }

// primary keeps pools connected to the one of a URL's hosts that can write. primary_watch.go decides which that is.
type primary struct {
	dialect Dialect
	hosts   []host
	logger  *slog.Logger
	// keyspace is set on Vitess, before the first pool that is not plain.
	keyspace *keyspace
	// stop ends the watch, and waits for that.
	stop func()

	mu      sync.Mutex
	current place
	// deposed is the last primary, if it went away and has not been seen read-only since. It may come back and take writes.
	deposed place
	// proven is set once the current server has been seen unimpaired. Until then it may itself be the former primary.
	proven bool
	// generation counts how often the server has been another than the one seen last, which is lastSeen.
	generation atomic.Int64
	lastSeen   string
	conns      map[*poolConn]struct{}
	// logins is the life of the logins under way.
	logins    context.Context
	endLogins context.CancelFunc
	// fault is why the current place cannot write, or nil.
	fault error
	// refusal is set while the current host is known to be no primary. It spares that server a login for every call.
	refusal  error
	loggedAt time.Time
}

// pool returns a pool whose connections follow the primary.
func (p *primary) pool(u use, connections int) *sql.DB {
	pool := limitPool(sql.OpenDB(connector{p, u}), connections)
	if p.place().pooled { // in session mode, an idle client keeps one of the pooler's few server connections from all others
		pool.SetConnMaxIdleTime(idleTimeout / 2)
	}
	return pool
}

func (p *primary) place() place {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current
}

// moveTo sends new connections to a place, and takes those to any other out of use. Their statements have grace to finish.
func (p *primary) moveTo(next place, grace time.Duration) {
	p.mu.Lock()
	last, hadFault := p.current, p.fault != nil
	p.current, p.fault, p.refusal, p.loggedAt = next, nil, nil, time.Time{}
	p.proven = !next.impaired || p.proven && next.is(last)
	p.see(next.server)
	p.mu.Unlock()
	if !next.is(last) {
		p.drop(func(at place) bool { return !at.is(next) }, grace)
	}
	if hadFault || last.id != "" && !next.is(last) {
		p.logger.Info("the database takes writes", "addr", p.hosts[next.host].addr)
	}
}

// see needs the lock. The nodes of a Galera cluster have the same commits.
func (p *primary) see(s server) {
	if id := cmp.Or(s.cluster, s.id); id != p.lastSeen {
		p.lastSeen = id
		p.generation.Add(1)
	}
}

// noteRefusal takes the error of the watch's login to a host.
func (p *primary) noteRefusal(host int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if host == p.current.host && p.fault != nil && isNotPrimary(err) {
		p.refusal = err
	}
}

// drop ends the logins under way, and closes the connections to some places after grace. That frees whoever waits on them.
func (p *primary) drop(match func(place) bool, grace time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.endLogins()
	p.logins, p.endLogins = context.WithCancel(context.Background())
	for conn := range p.conns {
		if match(conn.place) {
			conn.dropped.Store(true)
			time.AfterFunc(grace, func() { _ = conn.socket().Close() })
		}
	}
}

// connector is the driver.Connector of one pool.
type connector struct {
	*primary
	use use
}

// Driver has no answer, because no name could open such a connection.
func (connector) Driver() driver.Driver { return nil }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	c.mu.Lock()
	at, logins, refusal := c.current, c.logins, c.refusal
	c.mu.Unlock()
	if refusal != nil {
		return nil, refusal
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	defer context.AfterFunc(logins, cancel)()
	session, server, err := c.hosts[at.host].connect(ctx, c.use)
	if gate, ok := session.(*vitessSession); ok && c.use != plain {
		if err = gate.join(ctx, c.keyspace, c.use); err != nil {
			_ = gate.Close()
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case logins.Err() != nil:
		if err == nil {
			_ = session.socket().Close()
			_ = session.Close()
		}
		return nil, driver.ErrBadConn // database/sql then asks again, and gets the new place
	case err != nil:
		return nil, err
	}
	c.see(server)
	conn := &poolConn{session: session, primary: c.primary, place: place{at.host, server}}
	c.conns[conn] = struct{}{}
	return conn, nil
}

// poolConn is a session in a pool.
type poolConn struct {
	session
	primary *primary
	place   place
	dropped atomic.Bool
}

func (c *poolConn) IsValid() bool { return !c.dropped.Load() && c.session.IsValid() }

func (c *poolConn) ResetSession(ctx context.Context) error {
	if c.dropped.Load() {
		return driver.ErrBadConn
	}
	return c.session.ResetSession(ctx)
}

func (c *poolConn) Close() error {
	c.primary.mu.Lock()
	delete(c.primary.conns, c)
	c.primary.mu.Unlock()
	if err := c.session.Close(); !c.dropped.Load() {
		return err
	}
	return nil // its socket may be closed already
}
