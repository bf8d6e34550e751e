// Package intake takes requests in: a query whole, and a body within its own limit and a budget that all requests share.
package intake

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/budget"
)

// Sizes in bytes.
const (
	// Tiny is the limit of a request that needs no credential. So much of a body is not charged, which lets
	// acknowledgements and sign-ins through while large bodies fill the budget.
	Tiny = 8 << 10
	// Small is the limit of a request that carries no message.
	Small = 1 << 20
	// Large holds the largest batch in base64, or the largest body with every byte escaped.
	Large = 25 << 20
	// Shared bounds the bodies in flight. Decoding and passing one on takes about three times its size.
	Shared = 64 << 20
)

// Budget is the memory for the bodies of all requests.
type Budget struct{ bytes *budget.Budget }

// NewBudget returns a budget of the given size.
func NewBudget(size int64) *Budget { return &Budget{budget.New(size)} }

// Read returns r's body. Authenticate the caller first, unless the limit is Tiny. Call release when the request is done,
// also after an error. Memory is charged as bytes arrive, so a length that is only claimed holds none.
func (b *Budget) Read(w http.ResponseWriter, r *http.Request, limit int) (body []byte, release func(), err error) {
	share := b.bytes.NewShare()
	switch {
	case r.ContentLength == 0:
		return nil, share.Release, nil
	case r.ContentLength > int64(limit):
		return nil, share.Release, errTooLarge(limit)
	case r.ContentLength > 0:
		limit = int(r.ContentLength)
	}
	if limit <= Tiny {
		body, err = b.read(r.Body, share, limit)
		return body, share.Release, err
	}
	share.Begin(budget.SlowAfter, func() { _ = http.NewResponseController(w).SetReadDeadline(time.Now()) })
	body, err = b.read(r.Body, share, limit)
	if cut := share.End(); cut {
		w.Header().Set("Connection", "close") // The deadline has spoilt it, even if the body's end came first.
		return nil, share.Release, spec.Unavailable.Errorf("the request arrived slowly while memory was short; try again")
	}
	return body, share.Release, err
}

// read asks for one byte more than the limit, which tells a body that ends there from one that goes on.
func (b *Budget) read(from io.Reader, share *budget.Share, limit int) (body []byte, err error) {
	for size := min(Tiny, limit) + 1; ; size = min(4*size, limit+1) {
		if size > Tiny+1 && !share.Grow(int64(size), b.bytes.Size()) {
			return nil, spec.Unavailable.Errorf("too many large requests are in flight; try again")
		}
		body = slices.Grow(body, size-len(body))
		for len(body) < size && err == nil {
			var n int
			n, err = from.Read(body[len(body):size])
			body = body[:len(body)+n]
			share.Moved(n)
		}
		switch {
		case len(body) > limit:
			return nil, errTooLarge(limit)
		case errors.Is(err, io.EOF):
			return body, nil
		case err != nil:
			return nil, spec.Invalid.Errorf("the request's body did not arrive in full")
		}
	}
}

func errTooLarge(limit int) error {
	if limit < 1<<20 {
		return spec.TooLarge.Errorf("the request is larger than %d bytes", limit)
	}
	return spec.TooLarge.Errorf("the request is larger than %d bytes (%d MiB)", limit, limit>>20)
}
