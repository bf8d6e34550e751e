package backend

import (
	"context"
	"net/http"

	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// JSONLines is the content type of an export.
const JSONLines = "application/x-ndjson"

// Export streams the messages that match. It returns an error only if nothing was written.
func (c *Client) Export(ctx context.Context, w http.ResponseWriter, token string, filter admin.Filter) error {
	return c.stream(ctx, w, "messages.jsonl", admin.ExportMessages(c.Admin, token, filter.Encode()))
}

// ExportAudit is Export for the audit log.
func (c *Client) ExportAudit(ctx context.Context, w http.ResponseWriter, token string, filter admin.AuditFilter) error {
	return c.stream(ctx, w, "audit.jsonl", admin.ExportAudit(c.Admin, token, filter))
}

// stream breaks the connection at an error after the first page, so that a part never passes for the whole.
func (c *Client) stream(ctx context.Context, w http.ResponseWriter, file string, export admin.Export) error {
	begun := false
	err := export(ctx, w, func(int) {
		if !begun {
			w.Header().Set("Content-Type", JSONLines)
			w.Header().Set("Content-Disposition", `attachment; filename="`+file+`"`)
		}
		begun = true
		_ = http.NewResponseController(w).Flush() // the next write fails too
	})
	if err == nil || !begun {
		return err
	}
	c.logger.WarnContext(ctx, "an export ended early", "error", err)
	panic(http.ErrAbortHandler)
}
