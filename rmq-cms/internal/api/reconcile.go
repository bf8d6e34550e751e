package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-cms/internal/intake"
	"github.com/reliable-message/rmq/rmq-runtime/reconcile"
)

// listType marks the body that is a file, and not JSON.
const listType = "text/csv"

func takesFile(op *huma.Operation) bool {
	return op.RequestBody != nil && op.RequestBody.Content[listType] != nil
}

func (a *api) mountReconcile() {
	op := a.operation("POST /reconcile", "reconcile", "Check a list against a queue or topic, or balance one. The last line is the summary")
	op.MaxBodyBytes = intake.Large
	op.RequestBody = &huma.RequestBody{Description: "The ids or keys, as psql or a spreadsheet writes them.", Content: content[string](a, listType)}
	stream[reconcile.Line](a, op, func(service *backend.Client, ctx context.Context, w http.ResponseWriter, token string, in reconcile.Request) error {
		r, err := service.Reconciliation(token, in, callOf(ctx).body)
		if err != nil {
			return err
		}
		return service.ExportReconciliation(ctx, w, r)
	})
}
