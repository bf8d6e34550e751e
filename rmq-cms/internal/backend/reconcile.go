package backend

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/reconcile"
)

const maxListEntries = 1_000_000

// Reconciliation checks a list, so that a fault in it is an error before anything is written.
func (c *Client) Reconciliation(token string, request reconcile.Request, list []byte) (reconcile.Reconciliation, error) {
	r := reconcile.Reconciliation{Request: request, Service: c.Admin, Token: token, List: bytes.NewReader(list), MaxEntries: maxListEntries}
	switch {
	case request.ListOf != "":
		return r, request.CheckList(bytes.NewReader(list), maxListEntries)
	case len(bytes.TrimSpace(list)) > 0:
		return r, spec.Invalid.Fieldf("list", "must say whether the list holds ids or keys")
	}
	return r, nil
}

// ExportReconciliation is Export for the findings and the summary of a reconciliation.
func (c *Client) ExportReconciliation(ctx context.Context, w http.ResponseWriter, r reconcile.Reconciliation) error {
	return c.stream(ctx, w, "reconciliation.jsonl", func(ctx context.Context, w io.Writer, before func(int)) error {
		r.Progress = before
		_, err := r.Export(ctx, w)
		return err
	})
}
