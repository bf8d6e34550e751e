package rmqetcd

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	defaultPort   = "2379"
	defaultPrefix = "kitex/registry-etcd"
)

// location is what a registry's URL says.
type location struct {
	nodes          []string // as host:port
	user, password string
	// folder is the start of every replica's key, up to the slash before its address.
	folder string
}

// parseURL quotes nothing in its errors, because any part of a mistyped URL may be the password.
func parseURL(raw string) (l location, err error) {
	if scheme, rest, _ := strings.Cut(raw, "://"); !strings.EqualFold(scheme, "etcd") || strings.Contains(rest, "://") {
		return l, errors.New("the URL must look like etcd://HOST:2379 or etcd://USER:PASSWORD@HOST:2379,HOST2:2379, also with TLS")
	}
	if raw, err = spec.EscapeUserinfo(raw); err != nil {
		return l, err
	}
	_, rest, _ := strings.Cut(raw, "://")
	if login, afterLogin, found := strings.Cut(rest, "@"); found {
		user, password, _ := strings.Cut(login, ":")
		var userErr, passwordErr error
		l.user, userErr = url.PathUnescape(user)
		l.password, passwordErr = url.PathUnescape(password)
		switch rest = afterLogin; {
		case userErr != nil || passwordErr != nil:
			return l, errors.New("write % in a user or a password as %25")
		case user == "" || password == "":
			return l, errors.New("the login must be USER:PASSWORD")
		}
	}
	if strings.ContainsAny(rest, "?#") {
		return l, errors.New("the URL takes no parameters: TLS has settings of its own, and the path is the keys' prefix")
	}
	nodes, path, _ := strings.Cut(rest, "/")
	for i, node := range strings.Split(nodes, ",") {
		addr, ok := withPort(strings.TrimSpace(node), defaultPort)
		if !ok {
			return l, fmt.Errorf("node %d of the URL must be HOST or HOST:PORT", i+1)
		}
		l.nodes = append(l.nodes, addr)
	}
	prefix, err := url.PathUnescape(strings.TrimRight(path, "/"))
	if err != nil || strings.Contains(path, ",") {
		return l, errors.New("the keys' prefix comes once, after the last node; write % and a comma in it as %25 and %2C")
	}
	l.folder = cmp.Or(prefix, defaultPrefix) + "/" + spec.ServiceName + "/"
	return l, nil
}

var hostName = regexp.MustCompile(`^\w[\w.-]*$`)

// withPort returns HOST or HOST:PORT as host:port, and whether it is well formed.
func withPort(addr, usualPort string) (string, bool) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		host, port = strings.TrimSuffix(strings.TrimPrefix(addr, "["), "]"), usualPort
	}
	_, ipErr := netip.ParseAddr(host)
	number, err := strconv.ParseUint(port, 10, 16)
	return net.JoinHostPort(host, port), (ipErr == nil || hostName.MatchString(host)) && err == nil && number > 0
}
