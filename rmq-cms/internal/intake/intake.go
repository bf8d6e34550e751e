// Package intake takes requests in: a query whole, and a body within its own limit and a budget that all requests share.
package intake

import (
	"errors"
	"io"
	"net/http"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Sizes in bytes.
const (
	// Small is the limit of a request that carries no message.
	Small = 1 << 20
	// Large holds the largest batch in base64, or the largest body with every byte escaped.
	Large = 25 << 20
	// Shared bounds the bodies in flight. Decoding and passing one on takes about three times its size.
	Shared = 64 << 20

	// free is not charged, so that acknowledgements and sign-ins get through while large bodies fill the budget.
	free = 4 << 10
)

// Budget is the memory for the bodies of all requests.
type Budget struct{ bytes *semaphore.Weighted }

// NewBudget returns a budget of the given size.
func NewBudget(size int64) *Budget { return &Budget{semaphore.NewWeighted(size)} }

// Read returns r's body. Call release when the request is done, also after an error.
// Memory is charged as bytes arrive, so a length that is only claimed holds none.
func (b *Budget) Read(r *http.Request, limit int) (body []byte, release func(), err error) {
	var held int64
	release = func() { b.bytes.Release(held) }
	tooLarge := spec.TooLarge.Errorf("the request is larger than %d bytes (%d MiB)", limit, limit>>20)
	switch {
	case r.ContentLength == 0:
		return nil, release, nil
	case r.ContentLength > int64(limit):
		return nil, release, tooLarge
	case r.ContentLength > 0:
		limit = int(r.ContentLength)
	}
	for size := min(free, limit+1); ; size = min(4*size, limit+1) {
		if size > free {
			if !b.bytes.TryAcquire(int64(size) - held) {
				return nil, release, spec.Unavailable.Errorf("too many large requests are in flight; try again")
			}
			held = int64(size)
		}
		body = slices.Grow(body, size-len(body))
		for len(body) < size && err == nil {
			var n int
			n, err = r.Body.Read(body[len(body):size])
			body = body[:len(body)+n]
		}
		switch {
		case len(body) > limit:
			return nil, release, tooLarge
		case errors.Is(err, io.EOF):
			return body, release, nil
		case err != nil:
			return nil, release, spec.Invalid.Errorf("the request's body did not arrive in full")
		}
	}
}
