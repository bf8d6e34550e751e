package backend

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// JSONLines is the content type of an export.
const JSONLines = "application/x-ndjson"

// Export streams the messages that match as JSON Lines, a page at a time. It returns an error only
// if nothing was written. A later one breaks the connection, so that a part never passes for the whole.
func (c *Client) Export(ctx context.Context, w http.ResponseWriter, token string, filter admin.Filter) error {
	request := &adminpb.SearchRequest{Token: token, Filter: filter.Encode(), Limit: spec.MaxItems}
	page, err := c.Admin.ExportMessages(ctx, request)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", JSONLines)
	w.Header().Set("Content-Disposition", `attachment; filename="messages.jsonl"`)
	for err == nil {
		if err = writePage(w, page); err != nil {
			break
		}
		if page.NextCursor == "" {
			return nil
		}
		request.Cursor = page.NextCursor
		page, err = c.Admin.ExportMessages(ctx, request)
	}
	c.logger.WarnContext(ctx, "an export ended early", "error", err)
	panic(http.ErrAbortHandler)
}

func writePage(w http.ResponseWriter, page *adminpb.ExportPage) error {
	lines := json.NewEncoder(w)
	lines.SetEscapeHTML(false)
	for _, item := range page.Items {
		if err := lines.Encode(admin.DecodeExported(item)); err != nil {
			return err
		}
	}
	return http.NewResponseController(w).Flush()
}
