package rpcserver

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	refused *prometheus.CounterVec
}

func newMetrics(registerer prometheus.Registerer, s *Server) *metrics {
	factory := promauto.With(registerer)
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "rmq_rpc_connections", Help: "Open RPC connections.",
	}, func() float64 { return float64(s.listener.Len()) })
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "rmq_rpc_held_bytes", Help: "Bytes held by RPC requests and replies in progress.",
	}, func() float64 { return float64(s.budget.Used()) })
	return &metrics{refused: factory.NewCounterVec(prometheus.CounterOpts{
		Name: "rmq_rpc_refused_total", Help: "RPC requests that were refused before they were decoded.",
	}, []string{"code"})}
}
