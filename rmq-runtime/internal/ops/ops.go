// Package ops serves what machines ask of a daemon: /metrics, /healthz and /readyz.
package ops

import (
	"context"
	"io"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/reliable-message/rmq/rmq-runtime/version"
)

const (
	readyTimeout = 2 * time.Second
	maxScrapes   = 8
)

// Config describes the endpoints.
type Config struct {
	Metrics prometheus.Gatherer
	// Ready says why the daemon should get no traffic. Its error is shown to anyone who can reach the port.
	Ready func(context.Context) error
	// Pprof adds /debug/pprof/.
	Pprof bool
}

// NewRegistry returns a registry with the Go runtime's and the process's metrics, and rmq_build_info.
func NewRegistry() *prometheus.Registry {
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "rmq_build_info", Help: "Always 1. The label is the running version.",
		ConstLabels: prometheus.Labels{"version": version.Get().Version},
	})
	build.Set(1)
	registry := prometheus.NewRegistry()
	registry.MustRegister(build, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// Handler serves the endpoints. They ask for no credential, so their port belongs on a private network.
func Handler(config Config) http.Handler {
	mux := http.NewServeMux()
	// A collector that fails, as with the database down, must not hide the other metrics.
	mux.Handle("GET /metrics", promhttp.HandlerFor(config.Metrics, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: maxScrapes,
	}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "ok\n")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
		defer cancel()
		if err := config.Ready(ctx); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	if config.Pprof { // without /debug/pprof/cmdline: flags may hold secrets
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	return mux
}
