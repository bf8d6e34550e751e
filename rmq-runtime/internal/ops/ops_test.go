package ops

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestUnreadyDaemonIsStillHealthyAndHasMetrics(t *testing.T) {
	serve := Handler(Config{Metrics: NewRegistry(), Ready: func(context.Context) error { return errors.New("starting") }}).ServeHTTP
	assert.HTTPStatusCode(t, serve, http.MethodGet, "/readyz", nil, http.StatusServiceUnavailable)
	assert.HTTPBodyContains(t, serve, http.MethodGet, "/readyz", nil, "starting")
	assert.HTTPSuccess(t, serve, http.MethodGet, "/healthz", nil)
	assert.HTTPBodyContains(t, serve, http.MethodGet, "/metrics", nil, "rmq_build_info{version=")
}

func TestProfilesAreOptInAndNeverShowTheCommandLine(t *testing.T) {
	off, on := Handler(Config{Metrics: NewRegistry()}).ServeHTTP, Handler(Config{Metrics: NewRegistry(), Pprof: true}).ServeHTTP
	assert.HTTPStatusCode(t, off, http.MethodGet, "/debug/pprof/heap", nil, http.StatusNotFound)
	assert.HTTPSuccess(t, on, http.MethodGet, "/debug/pprof/heap", nil)
	assert.HTTPStatusCode(t, on, http.MethodGet, "/debug/pprof/cmdline", nil, http.StatusNotFound)
}
