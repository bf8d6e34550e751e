package cms

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// contentPolicy allows the embedded assets and nothing else: no inline script or style, no other site, no frame.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// router gives every route the same headers and metrics, and remembers its patterns.
type router struct {
	mux      *http.ServeMux
	patterns []string
	requests *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
}

func newRouter(registerer prometheus.Registerer) *router {
	metrics := promauto.With(registerer)
	return &router{
		mux: http.NewServeMux(),
		requests: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "rmq_http_requests_total", Help: "Requests to the API and the console, by route and status.",
		}, []string{"route", "code"}),
		seconds: metrics.NewHistogramVec(prometheus.HistogramOpts{
			Name: "rmq_http_request_duration_seconds", Help: "The time to answer a request, by route.",
		}, []string{"route"}),
	}
}

func (rt *router) HandleFunc(pattern string, handler func(http.ResponseWriter, *http.Request)) {
	rt.patterns = append(rt.patterns, pattern)
	route := prometheus.Labels{"route": pattern}
	counted := promhttp.InstrumentHandlerCounter(rt.requests.MustCurryWith(route), http.HandlerFunc(handler))
	rt.mux.Handle(pattern, promhttp.InstrumentHandlerDuration(rt.seconds.MustCurryWith(route), counted))
}

func (rt *router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	rt.mux.ServeHTTP(w, r)
}
