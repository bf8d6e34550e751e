// Package reconcile compares a list of ids or keys with what RMQ holds, or balances a period without one. The CLI,
// the HTTP API and the console share it. The service finds each fate; this side holds the list.
package reconcile

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb/adminservice"
)

// Request says what to reconcile.
type Request struct {
	Queue  string    `query:"queue" doc:"Set this or topic."`
	Topic  string    `query:"topic"`
	From   time.Time `query:"from" doc:"The period: created at or after. The default is all that is stored."`
	To     time.Time `query:"to" doc:"Created before. The default is now."`
	ListOf string    `query:"list" enum:"ids,keys" doc:"What the body holds. Without it, the period is balanced."`
	Column string    `query:"column" doc:"The header of the list's column, or its number if there is no header."`
	Accept []string  `query:"accept" enum:"on_its_way,discarded,cancelled" doc:"Fates that are no difference."`
	All    bool      `query:"all" doc:"Report every finding, and not only the differences."`
}

// Acceptable lists the fates that a request can accept. It never can one that RMQ does not know, or that waits for a person.
func Acceptable() []string {
	return []string{admin.FateOnItsWay, admin.FateDiscarded, admin.FateCancelled}
}

// Reconciliation is a request with all that it needs to run.
type Reconciliation struct {
	Request
	Service adminservice.Client
	Token   string
	// List is read if ListOf is set. It is refused past MaxEntries, each of which takes about 40 bytes of memory.
	List       io.Reader
	MaxEntries int
	// Piped says that a program wrote the list, so that an empty line is a NULL and not a matter of layout.
	Piped bool
	// Progress, if set, is told the number of entries or messages in each page, before their findings are reported.
	Progress func(items int)
}

type run struct {
	Reconciliation
	report  func(Finding) error
	summary Conclusion
	listed  map[digest]struct{}
}

// digest stands for an entry, so that memory does not grow with their length.
type digest [16]byte

func digestOf(entry string) digest {
	sum := sha256.Sum256([]byte(entry))
	return digest(sum[:16])
}

// Run reports each finding as it comes.
func (c Reconciliation) Run(ctx context.Context, report func(Finding) error) (Conclusion, error) {
	r := &run{Reconciliation: c, report: report, summary: Conclusion{Queues: []Tally{}}, listed: map[digest]struct{}{}}
	if r.Progress == nil {
		r.Progress = func(int) {}
	}
	err := r.run(ctx)
	r.summary.OK = err == nil && r.summary.Differences == 0 && !r.summary.Incomplete
	return r.summary, err
}

// Export writes the report as JSON Lines.
func (c Reconciliation) Export(ctx context.Context, w io.Writer) (Conclusion, error) {
	lines := json.NewEncoder(w)
	lines.SetEscapeHTML(false)
	summary, err := c.Run(ctx, func(f Finding) error { return lines.Encode(Line{Finding: &f}) })
	if err != nil {
		return summary, err
	}
	return summary, lines.Encode(Line{Summary: &summary})
}

func (r Request) validate() error {
	switch {
	case slices.ContainsFunc(r.Accept, func(fate string) bool { return !slices.Contains(Acceptable(), fate) }):
		return spec.Invalid.Fieldf("accept", "can only hold %v", Acceptable())
	case r.Column != "" && r.ListOf == "":
		return spec.Invalid.Fieldf("column", "needs a list")
	case !r.From.IsZero() && r.From.Equal(r.To):
		return spec.Invalid.Fieldf("to", "must be after from")
	}
	return nil
}

func (r *run) run(ctx context.Context) error {
	if err := r.validate(); err != nil {
		return err
	}
	start, err := r.Service.StartReconciliation(ctx, r.request(""))
	if err != nil {
		return err
	}
	s := &r.summary
	s.KeptFrom, s.DoneOnBroker = wire.DecodeTime(start.KeptFrom), start.DoneOnBroker
	if r.From.UnixMilli() > start.Now {
		return spec.Invalid.Fieldf("from", "must not be in the future")
	}
	if r.ListOf != "" {
		if err := r.checkList(ctx); err != nil || (r.From.IsZero() && r.To.IsZero()) {
			return err
		}
	}
	s.From, s.To = r.From, cmp.Or(r.To, wire.DecodeTime(start.Now+1))
	// A list needs only the messages themselves, and the pages tell whether those are purged.
	s.Incomplete = r.ListOf == "" && cmp.Or(r.From, s.To).Before(s.KeptFrom)
	if err := r.scanPeriod(ctx); err != nil || r.ListOf != "" {
		return err
	}
	return r.findLosses(ctx)
}

func (r *run) request(cursor string) *adminpb.ReconcileRequest {
	return &adminpb.ReconcileRequest{
		Token: r.Token, Queue: r.Queue, Topic: r.Topic, ListOf: r.ListOf, Cursor: cursor,
		CreatedFrom: wire.EncodeTime(r.From), CreatedTo: wire.EncodeTime(cmp.Or(r.summary.To, r.To)),
	}
}

// note reports a finding, if it is a difference or all are wanted.
func (r *run) note(f Finding) error {
	fine := f.Fate == admin.FateDone || slices.Contains(r.Accept, f.Fate) || (f.Fate == admin.FateCancelled && r.ListOf == "")
	if f.Difference = f.Unlisted || !fine; f.Difference {
		r.summary.Differences++
	} else if !r.All {
		return nil
	}
	return r.report(f)
}

func findingOf(entry string, fate *adminpb.Fate) Finding {
	f := Finding{Entry: entry, Queue: fate.Queue, Fate: fate.Fate, MessageID: fate.MessageId, Reason: fate.Reason}
	if fate.Messages > 1 {
		f.Messages = int64(fate.Messages)
	}
	return f
}

func (r *run) checkList(ctx context.Context) error {
	list, s := newList(r.List, r.Column, r.ListOf), &r.summary
	list.piped = r.Piped
	var pending []entry
	for e, err := range list.entries() {
		if err != nil {
			return err
		}
		_, repeated := r.listed[digestOf(e.text)]
		switch {
		case repeated:
			s.Repeated++
			continue
		case s.Listed == int64(r.MaxEntries):
			return errTooLong(r.MaxEntries)
		case e.text != "":
			r.listed[digestOf(e.text)] = struct{}{}
		}
		if s.Listed, pending = s.Listed+1, append(pending, e); len(pending) == spec.MaxItems {
			if err := r.findFates(ctx, pending); err != nil {
				return err
			}
			pending = pending[:0]
		}
	}
	s.Column, s.EmptyLines = list.header, list.skipped
	return r.findFates(ctx, pending)
}

func errTooLong(limit int) error {
	return spec.TooLarge.Fieldf("list", "has more than %d entries; split it by period", limit)
}

// findFates asks again for the entries that a reply had no room for.
func (r *run) findFates(ctx context.Context, entries []entry) error {
	for first := true; first || len(entries) > 0; first = false {
		request, page := r.request(""), &adminpb.FatePage{}
		request.Entries = slices.DeleteFunc(slice.Map(entries, func(e entry) string { return e.text }), func(text string) bool { return text == "" })
		if len(request.Entries) > 0 {
			var err error
			if page, err = r.Service.FindFates(ctx, request); err != nil {
				return err
			}
		}
		r.Progress(len(page.Items))
		for ; len(entries) > 0 && (len(page.Items) > 0 || entries[0].text == ""); entries = entries[1:] {
			fates := []*adminpb.Fate{{Fate: admin.FateUnknown, Queue: r.Queue, Reason: fmt.Sprintf("line %d has no value, as for a NULL", entries[0].line)}}
			if entries[0].text != "" {
				fates, page.Items = page.Items[0].Fates, page.Items[1:]
			}
			if err := r.noteListed(entries[0], fates); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) noteListed(e entry, fates []*adminpb.Fate) error {
	for _, fate := range fates {
		f := findingOf(e.text, fate)
		if f.Line = e.line; e.mayBeHeader && fate.Messages == 0 {
			f.Reason += "; if this line is a header, name it as the column"
		}
		r.summary.count(f.Queue, f.Fate, 1)
		if err := r.note(f); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) scanPeriod(ctx context.Context) error {
	s := &r.summary
	for cursor := ""; ; {
		page, err := r.Service.ScanPeriod(ctx, r.request(cursor))
		if err != nil {
			return err
		}
		r.Progress(len(page.Items))
		if keptFrom := wire.DecodeTime(page.KeptFrom); page.KeptFrom != 0 {
			if keptFrom.After(s.KeptFrom) {
				s.KeptFrom = keptFrom
			}
			s.Incomplete = s.Incomplete || cmp.Or(r.From, s.To).Before(keptFrom)
		}
		for _, item := range page.Items {
			if err := r.noteStored(item); err != nil {
				return err
			}
		}
		if cursor = page.NextCursor; cursor == "" {
			return nil
		}
	}
}

// noteStored counts a message of the period in the balance, or reports it if the list should have it.
func (r *run) noteStored(item *adminpb.Fates) error {
	switch {
	case r.ListOf == "":
		r.summary.Accepted++
	case r.isListed(item) || !slices.ContainsFunc(item.Fates, func(f *adminpb.Fate) bool { return f.Fate != admin.FateCancelled }):
		return nil
	default:
		r.summary.Unlisted++
	}
	for _, fate := range item.Fates {
		if fate.Fate == admin.FatePossiblyPurged && r.From.IsZero() && r.ListOf == "" { // the balance is of what is stored
			continue
		}
		f := findingOf(item.Entry, fate)
		if f.Unlisted = r.ListOf != ""; !f.Unlisted {
			r.summary.count(f.Queue, f.Fate, 1)
		}
		if err := r.note(f); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) isListed(item *adminpb.Fates) bool {
	_, listed := r.listed[digestOf(item.Entry)]
	if !listed && r.ListOf == admin.ListOfIDs {
		_, listed = r.listed[digestOf(item.MessageId)]
	}
	return listed
}

func (r *run) findLosses(ctx context.Context) error {
	for cursor := ""; ; {
		page, err := r.Service.FindLosses(ctx, r.request(cursor))
		if err != nil {
			return err
		}
		for _, loss := range page.Items {
			r.summary.Accepted += loss.Messages
			r.summary.count(r.Queue, admin.FateUnknown, loss.Messages)
			reason := fmt.Sprintf("RMQ accepted %d more in the minute from %s than it stores, and has not purged them",
				loss.Messages, wire.DecodeTime(loss.Minute).UTC().Format(time.RFC3339))
			if err := r.note(Finding{Queue: r.Queue, Fate: admin.FateUnknown, Messages: loss.Messages, Reason: reason}); err != nil {
				return err
			}
		}
		if cursor = page.NextCursor; cursor == "" {
			return nil
		}
	}
}
