package admin

import (
	"context"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/lists"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/browse"
)

// readAtOnce bounds the rows, with their headers and small bodies, that a call holds at one time.
const readAtOnce = 200

// SearchMessages implements AdminService.
func (h *Handler) SearchMessages(ctx context.Context, r *adminpb.SearchRequest) (*adminpb.MessagePage, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.MessagePage, error) {
		q, page, err := h.find(ctx, caller, r)
		if err != nil {
			return nil, err
		}
		reply := &adminpb.MessagePage{NextCursor: nextCursor(page)}
		for entries := range slices.Chunk(page.Entries, readAtOnce) {
			messages, err := h.load(ctx, q, entries)
			if err != nil {
				return nil, err
			}
			reply.Items = append(reply.Items, slice.Map(messages, encodeSummary)...)
		}
		return reply, nil
	})
}

// ExportMessages implements AdminService.
func (h *Handler) ExportMessages(ctx context.Context, r *adminpb.SearchRequest) (*adminpb.ExportPage, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.ExportPage, error) {
		q, page, err := h.find(ctx, caller, r)
		if err != nil {
			return nil, err
		}
		if r.Cursor == "" {
			if err := h.auth.Audit(ctx, h.auth.Entry(caller, "message.export", q.Destination(), q.String()).In(q.Destination())); err != nil {
				return nil, err
			}
		}
		reply, bytesLeft := &adminpb.ExportPage{}, pageBytes
		for entries := range slices.Chunk(page.Entries, readAtOnce) {
			messages, err := h.load(ctx, q, entries)
			if err != nil {
				return nil, err
			}
			items, end, err := h.export(ctx, caller, messages, &bytesLeft)
			if err != nil {
				return nil, err
			}
			if reply.Items = append(reply.Items, items...); bytesLeft <= 0 {
				page.Next, page.More = end, page.More || end != page.Entries[len(page.Entries)-1].Position
				break
			}
		}
		reply.NextCursor = nextCursor(page)
		return reply, nil
	})
}

// export encodes messages until they have used up the bytes that are left, and returns the position of the last one that it took.
func (h *Handler) export(ctx context.Context, caller *access.Principal, messages []*dal.Message, bytesLeft *int) (
	items []*adminpb.ExportedMessage, end lists.Position, err error,
) {
	var readable []*dal.Message
	for bodies, i := 0, 0; i < len(messages) && bodies < *bytesLeft; i++ {
		if m := messages[i]; caller.Covers(spec.ReadBodies, m.Destination()) {
			readable, bodies = append(readable, m), bodies+int(m.Size)
		}
	}
	whole, err := h.store.WithContent(ctx, readable)
	if err != nil {
		return nil, end, err
	}
	for _, m := range messages {
		item := &adminpb.ExportedMessage{Summary: encodeSummary(m)}
		if len(whole) > 0 && whole[0].ID == m.ID {
			item.Content, whole = encodeContent(whole[0]), whole[1:]
		}
		end = lists.EntryOf(m).Position
		if item.Content == nil && caller.Covers(spec.ReadBodies, m.Destination()) {
			*bytesLeft -= int(m.Size) // it was purged just now, and was counted above
		} else {
			items, *bytesLeft = append(items, item), *bytesLeft-item.BLength()
		}
		if *bytesLeft <= 0 {
			break
		}
	}
	return items, end, nil
}

// GroupDeadMessages implements AdminService.
func (h *Handler) GroupDeadMessages(ctx context.Context, r *adminpb.FilterRequest) (*adminpb.DeadGroups, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.DeadGroups, error) {
		q, err := h.readQuery(ctx, caller, r.Filter)
		if err != nil {
			return nil, err
		}
		return browse.DeadGroups(ctx, h.store, q, r.Exact)
	})
}

func (h *Handler) readQuery(ctx context.Context, caller *access.Principal, filter *adminpb.Filter) (browse.Query, error) {
	scope, err := caller.Scope(spec.Read)
	if err != nil {
		return browse.Query{}, err
	}
	q, err := browse.NewQuery(admin.DecodeFilter(filter), scope)
	if err != nil {
		return q, err
	}
	return q, q.CheckNames(ctx, h.store)
}

func (h *Handler) find(ctx context.Context, caller *access.Principal, r *adminpb.SearchRequest) (q browse.Query, page browse.Page, err error) {
	if q, err = h.readQuery(ctx, caller, r.Filter); err != nil {
		return q, page, err
	}
	limit, err := pageSize(r.Cursor, r.Limit, spec.MaxItems)
	if err != nil {
		return q, page, err
	}
	after, err := parseCursor(r.Cursor)
	if err != nil {
		return q, page, err
	}
	page, err = browse.Newest(ctx, h.store, q, after, limit)
	return q, page, err
}

// load returns the entries' messages in the same order, without those that have left the query meanwhile.
func (h *Handler) load(ctx context.Context, q browse.Query, entries []lists.Entry) ([]*dal.Message, error) {
	q.Filter.Job = "" // no message leaves a job
	messages, err := h.store.Messages(ctx, browse.IDs(entries))
	messages = slices.DeleteFunc(messages, func(m *dal.Message) bool { return !q.Matches(lists.EntryOf(m)) })
	slices.SortFunc(messages, func(a, b *dal.Message) int {
		return lists.Span{}.Compare(lists.EntryOf(a).Position, lists.EntryOf(b).Position)
	})
	return messages, err
}

func nextCursor(page browse.Page) string {
	if !page.More {
		return ""
	}
	return cursorAt(page.Next)
}

// cursorAt is empty for the zero position.
func cursorAt(p lists.Position) string {
	if p == (lists.Position{}) {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString([]byte(strconv.FormatInt(p.CreatedAt, 10) + " " + p.ID))
}

func parseCursor(cursor string) (lists.Position, error) {
	if cursor == "" {
		return lists.Position{}, nil
	}
	text, decodeErr := base64.RawURLEncoding.DecodeString(cursor)
	at, id, cut := strings.Cut(string(text), " ")
	createdAt, parseErr := strconv.ParseInt(at, 10, 64)
	if decodeErr != nil || parseErr != nil || !cut || spec.ValidateLine("cursor", id, spec.MaxID) != nil {
		return lists.Position{}, errBadCursor()
	}
	return lists.Position{CreatedAt: createdAt, ID: id}, nil
}

func encodeSummary(m *dal.Message) *adminpb.MessageSummary {
	summary := &adminpb.MessageSummary{
		Id: m.ID, State: string(m.State), Queue: m.Queue, Topic: m.Topic, RoutingKey: m.RoutingKey, Key: m.Key, Producer: m.Producer,
		Attempts: m.Attempts, Checks: m.Checks, Reason: m.FullReason(), CreatedAt: m.CreatedAt, ConfirmedAt: m.ConfirmedAt, ParentId: m.ParentID,
		ChangedAt: dal.StateTime(m.State, m.ChangedAt, m.DueAt),
	}
	if m.State.Finished() {
		summary.FinishedAt = m.ChangedAt
	}
	return summary
}

func encodeContent(m *dal.Message) *adminpb.Content {
	headers, properties := m.HeadersAndProperties()
	return &adminpb.Content{
		Body: m.Body, ContentType: spec.ContentTypeOf(m.ContentType, properties, m.Body), Headers: headers, Properties: wire.EncodeProperties(properties),
	}
}
