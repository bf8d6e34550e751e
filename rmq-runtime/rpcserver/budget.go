package rpcserver

import "github.com/reliable-message/rmq/rmq-api/spec"

var (
	errOverBudget = spec.Unavailable.Errorf("the service is overloaded; try again")
	errTooSlow    = spec.Unavailable.Errorf("the request arrived slowly while the service was short of memory; try again")
)

// limit is how far a request with a frame of this size may fill the budget. Beyond the size lies a
// reserve as large again. Half of it is open to ordinary calls, so that a few huge uploads do not shut
// them out. The rest is for the confirms and acknowledgements that end a flood.
func (s *Server) limit(frame int) int64 {
	switch size := s.budget.Size(); {
	case frame <= smallFrame:
		return 2 * size
	case frame <= mergedFrame:
		return size + size/2
	default:
		return size
	}
}
