package rmq

import (
	"sync"
	"time"
)

// A quorum queue with a delivery limit drops a copy that has been out in too many crashes, whichever message caused them.
// So no handler of the process starts while a redelivered copy that only RabbitMQ holds is on its way to the service,
// or while a consumer that has just started may be about to receive one.

// maxRescue is the longest that one rescue keeps handlers waiting.
const maxRescue = 2 * time.Second

var processRescues struct {
	mu    sync.Mutex
	count int
	// none is closed when the count returns to zero. It is nil from then on.
	none chan struct{}
}

// beginRescue keeps the process's handlers from starting until end is first called.
func beginRescue() (end func()) {
	r := &processRescues
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.count++; r.count == 1 {
		r.none = make(chan struct{})
	}
	end = sync.OnceFunc(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.count--; r.count == 0 {
			close(r.none)
			r.none = nil
		}
	})
	time.AfterFunc(maxRescue, end)
	return end
}

// awaitRescues returns when no rescue is under way, or when one after another has kept it waiting too long.
func awaitRescues() {
	processRescues.mu.Lock()
	none := processRescues.none
	processRescues.mu.Unlock()
	if none != nil {
		select {
		case <-none:
		case <-time.After(maxRescue):
		}
	}
}
