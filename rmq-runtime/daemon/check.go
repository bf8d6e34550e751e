package daemon

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/alecthomas/kong"
)

const checkTimeout = 5 * time.Second

// checkReady is the flag with which a container checks its health, where there is no program but the daemon's own.
type checkReady bool

// BeforeApply is kong's hook. It runs when all sources of settings are read, and before any setting is demanded.
func (checkReady) BeforeApply(ctx context.Context, line *kong.Context, path *kong.Path) error {
	if asked, _ := line.FlagValue(path.Flag).(checkReady); !asked {
		return nil
	}
	var addr string
	for _, flag := range line.Flags() {
		if flag.Name == "ops-addr" {
			addr, _ = line.FlagValue(flag).(string)
		}
	}
	if err := askReady(ctx, addr); err != nil {
		_, _ = fmt.Fprintf(line.Stderr, "%s is not ready: %v\n", line.Model.Name, err)
		line.Exit(ExitFailure)
	}
	line.Exit(ExitOK)
	return nil
}

// askReady asks the ops port of a daemon that listens at addr.
func askReady(ctx context.Context, addr string) error {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return fmt.Errorf("--ops-addr: %w", err)
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	readyz := url.URL{Scheme: "http", Host: net.JoinHostPort(host, port), Path: "/readyz"}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, readyz.String(), nil)
	if err != nil {
		return err
	}
	client := http.Client{Timeout: checkTimeout, Transport: &http.Transport{Proxy: nil, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 200))
		return fmt.Errorf("%s answers %d: %s", &readyz, response.StatusCode, strings.TrimSpace(string(reason)))
	}
	return nil
}
