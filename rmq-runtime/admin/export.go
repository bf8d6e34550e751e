package admin

import (
	"context"
	"encoding/json"
	"io"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb/adminservice"
)

// Export writes all that matches as JSON Lines, a page at a time. It calls before with the size of each page that it is about to write.
type Export func(ctx context.Context, w io.Writer, before func(items int)) error

// ExportMessages returns the export of the messages that match.
func ExportMessages(service adminservice.Client, token string, filter *adminpb.Filter) Export {
	return export(DecodeExported, func(ctx context.Context, cursor string) (*adminpb.ExportPage, error) {
		return service.ExportMessages(ctx, &adminpb.SearchRequest{Token: token, Filter: filter, Cursor: cursor, Limit: spec.MaxItems})
	})
}

// ExportAudit returns the export of the audit entries that match, with each discard of a job.
func ExportAudit(service adminservice.Client, token string, filter AuditFilter) Export {
	return export(DecodeAuditEntry, func(ctx context.Context, cursor string) (*adminpb.AuditPage, error) {
		request := filter.Request(token, cursor, spec.MaxItems)
		request.ForExport = true
		return service.ListAudit(ctx, request)
	})
}

func export[Item, Line any, Reply interface {
	GetItems() []Item
	GetNextCursor() string
}](decode func(Item) Line, read func(ctx context.Context, cursor string) (Reply, error)) Export {
	return func(ctx context.Context, w io.Writer, before func(items int)) error {
		lines := json.NewEncoder(w)
		lines.SetEscapeHTML(false)
		for cursor := ""; ; {
			page, err := read(ctx, cursor)
			if err != nil {
				return err
			}
			before(len(page.GetItems()))
			for _, item := range page.GetItems() {
				if err := lines.Encode(decode(item)); err != nil {
					return err
				}
			}
			if cursor = page.GetNextCursor(); cursor == "" {
				return nil
			}
		}
	}
}
