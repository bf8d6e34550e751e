// Package admin serves AdminService, on which the console, the management API and the CLI stand.
package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-runtime/proxies"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/bulk"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
	"github.com/reliable-message/rmq/rmq-service/internal/fault"
	"github.com/reliable-message/rmq/rmq-service/internal/relays"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

const (
	defaultPage = 50
	// pageBytes is where a page ends early. One more item of the largest size still fits in a reply.
	pageBytes = 3 << 20
	// maxOperatorReason leaves room in a stored reason for the operator's name and the job.
	maxOperatorReason = 750
)

// Config holds what a Handler works with.
type Config struct {
	Store     *dal.Store
	Committer *commit.Committer
	Auth      *access.Authenticator
	Faults    *fault.Log
	Targets   target.Set
	Relays    *relays.Monitor
	// Consoles are the peers that may name the address of a login.
	Consoles proxies.Trusted
}

// Handler implements adminpb.AdminService.
type Handler struct {
	store     *dal.Store
	committer *commit.Committer
	auth      *access.Authenticator
	faults    *fault.Log
	jobs      *bulk.Jobs
	targets   target.Set
	depths    *depthCache
	relays    *relays.Monitor
	consoles  proxies.Trusted

	pastFailures pastFailures
}

var _ adminpb.AdminService = (*Handler)(nil)

// New returns a Handler. Call Run as well.
func New(c Config) *Handler {
	return &Handler{
		store: c.Store, committer: c.Committer, auth: c.Auth, faults: c.Faults, consoles: c.Consoles, relays: c.Relays,
		jobs: bulk.New(c.Store, c.Committer, c.Auth, c.Faults), targets: c.Targets, depths: newDepthCache(c.Targets),
	}
}

// Run works on bulk jobs until ctx ends. End it after the last call, and before the committer stops.
func (h *Handler) Run(ctx context.Context) {
	h.jobs.Run(ctx)
	h.depths.close()
}

func serve[Reply any](ctx context.Context, h *Handler, token string, call func(context.Context, *access.Principal) (*Reply, error)) (*Reply, error) {
	return fault.Serve(ctx, h.faults, h.auth, token, call)
}

// pageSize validates the paging fields of a request.
func pageSize(cursor string, limit int32, most int) (int, error) {
	switch {
	case spec.ValidateLine("cursor", cursor, spec.MaxShortText) != nil:
		return 0, errBadCursor()
	case limit < 0 || int(limit) > most:
		return 0, spec.Invalid.Fieldf("limit", "must be between 1 and %d", most)
	}
	return cmp.Or(int(limit), defaultPage), nil
}

func errBadCursor() error {
	return spec.Invalid.Fieldf("cursor", "must be the next_cursor of the previous page")
}

// pageByName encodes the page of items that a request asks for. The cursor is the last name of the previous page.
func pageByName[Item any, Encoded interface{ BLength() int }](
	r *adminpb.PageRequest, items map[string]Item, visible func(name string) bool, encode func(Item) Encoded,
) (page []Encoded, next string, err error) {
	limit, err := pageSize(r.Cursor, r.Limit, spec.MaxItems)
	if err != nil {
		return nil, "", err
	}
	size, last := 0, ""
	for _, name := range slices.Sorted(maps.Keys(items)) {
		if name <= r.Cursor || !visible(name) {
			continue
		}
		if len(page) == limit || size >= pageBytes {
			return page, last, nil
		}
		item := encode(items[name])
		page, size, last = append(page, item), size+item.BLength(), name
	}
	return page, "", nil
}

// operatorReason makes one line of what an operator typed.
func operatorReason(text string) (string, error) {
	text = strings.Join(strings.Fields(text), " ")
	return text, spec.ValidateLine("reason", text, maxOperatorReason)
}
