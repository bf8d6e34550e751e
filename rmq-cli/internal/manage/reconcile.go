package manage

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/reconcile"
)

const (
	maxListEntries = 10_000_000
	// findingsAtOnce is how many findings are lined up in one table.
	findingsAtOnce = 1000
)

type reconcileCommand struct {
	Remote `embed:""`
	Queue  string   `xor:"place" required:"" nonempty:"" help:"The queue. The id of a topic's message stands for its delivery there."`
	Topic  string   `xor:"place" required:"" nonempty:"" help:"The topic, with all of its subscribers."`
	IDs    string   `name:"ids" xor:"list" nonempty:"" placeholder:"FILE" help:"A list of message ids, as psql or a spreadsheet writes it. - is standard input."`
	Keys   string   `xor:"list" nonempty:"" placeholder:"FILE" help:"A list of business keys."`
	Column string   `nonempty:"" placeholder:"NAME" help:"The header of the list's column, or its number if there is no header."`
	From   moment   `placeholder:"TIME" help:"The period: created at or after a time in RFC 3339, or an age such as 24h. The default is all that is stored."`
	To     moment   `placeholder:"TIME" help:"Created before. The default is now."`
	Accept []string `placeholder:"FATE" help:"Fates that are no difference: on_its_way, discarded or cancelled."`
	All    bool     `help:"Print every fate, and not only the differences."`
}

func (c *reconcileCommand) Run(ctx context.Context, s *session) error {
	r := reconcile.Reconciliation{
		Request: reconcile.Request{Queue: c.Queue, Topic: c.Topic, From: c.From.at(-1), To: c.To.at(-1), Column: c.Column, Accept: c.Accept, All: c.All},
		Service: s.admin, Token: s.token, MaxEntries: maxListEntries,
	}
	switch {
	case c.IDs != "":
		r.ListOf = admin.ListOfIDs
	case c.Keys != "":
		r.ListOf = admin.ListOfKeys
	}
	input := os.Stdin
	if path := cmp.Or(c.IDs, c.Keys, "-"); path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return invalid("--%s: %v", r.ListOf, err)
		}
		defer func() { _ = file.Close() }()
		input = file
	}
	if info, err := input.Stat(); err == nil {
		if r.Piped = info.Mode()&fs.ModeNamedPipe != 0; r.ListOf == "" && (r.Piped || info.Size() > 0) {
			s.note("Standard input is not read. To check a list from there, add --ids - or --keys -")
		}
	}
	r.List = input
	out, bar := bufio.NewWriter(s.w), s.progress("checked")
	r.Progress = func(items int) { _ = bar.Add(items) }
	run := func(ctx context.Context, w io.Writer) (reconcile.Conclusion, error) {
		return printReconciliation(ctx, w, r)
	}
	if s.json {
		run = r.Export
	}
	summary, err := run(ctx, out)
	_ = bar.Finish()
	if err = cmp.Or(refusal(err), out.Flush()); err != nil || summary.OK {
		return err
	}
	return exitError{errors.New(summary.Verdict()), exitDifference}
}

func printReconciliation(ctx context.Context, w io.Writer, r reconcile.Reconciliation) (reconcile.Conclusion, error) {
	var rows [][]string
	flush := func() error {
		var p page
		if len(rows) > 0 {
			p.table(map[bool]string{false: "ID", true: "KEY"}[r.ListOf == admin.ListOfKeys]+" QUEUE FATE MESSAGE REASON", rows)
			p.line("")
		}
		rows = rows[:0]
		_, err := p.WriteTo(w)
		return err
	}
	summary, err := r.Run(ctx, func(f reconcile.Finding) error {
		if rows = append(rows, findingRow(f)); len(rows) < findingsAtOnce {
			return nil
		}
		return flush()
	})
	if err = cmp.Or(err, flush()); err != nil {
		return summary, err
	}
	var p page
	p.summary(r.Request, summary)
	_, err = p.WriteTo(w)
	return summary, err
}

func findingRow(f reconcile.Finding) []string {
	var notes []string
	if f.Unlisted {
		notes = append(notes, "NOT IN THE LIST")
	}
	if f.Messages > 1 && f.Entry != "" {
		notes = append(notes, fmt.Sprintf("%d messages have this key", f.Messages))
	}
	if f.Reason != "" {
		notes = append(notes, f.Reason)
	}
	return []string{f.Entry, f.Queue, f.Fate, f.MessageID, strings.Join(notes, "; ")}
}

func (p *page) summary(r reconcile.Request, s reconcile.Conclusion) {
	if len(s.Queues) > 0 {
		p.table("QUEUE TOTAL "+strings.ToUpper(strings.Join(admin.Fates(), " ")), slice.Map(s.Queues, func(t reconcile.Tally) []string {
			return append([]string{t.Queue, number(t.Total)}, slice.Map(admin.Fates(), func(fate string) string { return number(t.Fates[fate]) })...)
		}))
		p.line("")
	}
	if r.ListOf == "" {
		p.field("Accepted", number(s.Accepted))
	} else {
		p.field("Listed", number(s.Listed)+" "+r.ListOf)
		p.field("Column", s.Column)
	}
	if s.Repeated > 0 {
		p.field("Repeated", number(s.Repeated)+" lines, which were checked once")
	}
	if s.EmptyLines > 0 {
		p.field("Empty", number(s.EmptyLines)+" lines, which were skipped; psql prints a NULL so")
	}
	if s.To.IsZero() {
		p.field("Period", "none; give --from to find the messages that the list lacks")
	} else {
		p.field("Period", cmp.Or(when(s.From), "the oldest stored message")+" to "+when(s.To))
	}
	if r.ListOf != "" && !s.To.IsZero() {
		p.field("Not listed", number(s.Unlisted))
	}
	if s.KeptFrom.IsZero() {
		p.field("Retention", "nothing has been purged")
	} else {
		p.field("Retention", "ends at "+when(s.KeptFrom)+"; messages from before then may be purged")
	}
	if len(s.DoneOnBroker) > 0 {
		p.field("Done", "means only that RabbitMQ has taken the message, in "+strings.Join(s.DoneOnBroker, ", "))
	}
	p.field("Differences", number(s.Differences))
}
