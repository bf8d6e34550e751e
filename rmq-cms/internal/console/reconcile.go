package console

import (
	"cmp"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-cms/internal/intake"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/reconcile"
)

// shownFindings is how many findings the page lists. The download has them all.
const shownFindings = 200

// reconcileArea checks a list against a queue or topic, or balances one.
type reconcileArea struct{ service *backend.Client }

func (a reconcileArea) mount(c *console) {
	c.private("GET /reconcile", a.ask)
	c.upload("POST /reconcile", intake.Large, a.run)
}

// reconciled is the outcome that the page shows.
type reconciled struct {
	reconcile.Conclusion
	listOf   string
	findings []reconcile.Finding
	more     bool
}

func (a reconcileArea) ask(r *request) error {
	if !r.me.Grants.Has(spec.Read) {
		return r.lacks(spec.Read)
	}
	return r.render(reconcilePage(r, nil))
}

func (a reconcileArea) run(r *request) error {
	f := r.form
	request := reconcile.Request{
		Queue: f.pasted("queue"), Topic: f.pasted("topic"), From: f.readTime("from"), To: f.readTime("to"),
		ListOf: f.Get("list"), Column: f.text("column"), Accept: f.Values["accept"], All: f.ticked("all"),
	}
	if f.Get("file") != "" && f.text("entries") != "" {
		f.unreadable = f.invalid("entries", "invalid.file_and_text")
	}
	run, err := a.service.Reconciliation(r.token, request, []byte(cmp.Or(f.Get("file"), f.Get("entries"))))
	outcome := &reconciled{listOf: request.ListOf}
	switch err = cmp.Or(f.unreadable, err); {
	case err != nil:
	case f.Has("download"):
		if err = a.service.ExportReconciliation(r.ctx(), r.w, run); err == nil {
			return nil
		}
	default:
		outcome.Conclusion, err = run.Run(r.ctx(), outcome.add)
	}
	if err != nil {
		return r.refuse(err, showing(reconcilePage(r, nil)))
	}
	return r.render(reconcilePage(r, outcome))
}

func (o *reconciled) add(f reconcile.Finding) error {
	if o.more = len(o.findings) == shownFindings; !o.more {
		o.findings = append(o.findings, f)
	}
	return nil
}

func listOptions(r *request) []option {
	return []option{{Label: r.T("reconcile.balance")}, {Value: admin.ListOfIDs, Label: r.T("reconcile.ids")}, {Value: admin.ListOfKeys, Label: r.T("reconcile.keys")}}
}

func acceptOptions(r *request) []option {
	return slice.Map(reconcile.Acceptable(), func(fate string) option { return option{Value: fate, Label: r.word("fate.", fate)} })
}

func fateTone(fate string) string {
	switch fate {
	case admin.FateDone:
		return green
	case admin.FateOnItsWay:
		return blue
	case admin.FateDead, admin.FateUnknown:
		return red
	case admin.FateCancelled:
		return grey
	}
	return amber
}

// retentionText says how far back a reconciliation could see, and what done means there.
func retentionText(r *request, s reconcile.Conclusion) string {
	text := r.T("reconcile.nothing_purged")
	if !s.KeptFrom.IsZero() {
		text = r.T("reconcile.kept_from", "Time", r.clock(s.KeptFrom))
	}
	if len(s.DoneOnBroker) > 0 {
		text += " " + r.T("reconcile.done_on_broker", "Queues", strings.Join(s.DoneOnBroker, ", "))
	}
	return text
}
