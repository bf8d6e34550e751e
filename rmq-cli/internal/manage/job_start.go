package manage

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// jobFlags are those of every command that starts a job.
type jobFlags struct {
	Limit  *int64  `placeholder:"N" help:"Stop after this many, to try a few first."`
	Rate   float64 `placeholder:"N" help:"Messages a second. The default is no limit."`
	Reason string  `help:"Why, for the timeline and the audit log."`
	DryRun bool    `help:"Only count."`
	Yes    bool    `short:"y" help:"Do not ask after counting."`
	Detach bool    `help:"Print the job and leave it running."`
}

// bulkFlags start a job on any filter.
type bulkFlags struct {
	Filter filterFlags `embed:""`
	All    bool        `help:"Take every message that the action applies to, with no filter."`
	Job    jobFlags    `embed:""`
}

func (f *bulkFlags) run(ctx context.Context, s *session, request adminpb.BulkRequest) (err error) {
	if request.Filter, err = f.Filter.encode(); err != nil {
		return err
	}
	if (f.Filter == filterFlags{}) != f.All {
		return invalid("give either a filter, such as --queue, or --all")
	}
	return f.Job.run(ctx, s, &request)
}

// run counts, asks, starts a stored job and follows it.
func (f *jobFlags) run(ctx context.Context, s *session, request *adminpb.BulkRequest) error {
	if f.Limit != nil && *f.Limit < 1 {
		return invalid("--limit must be 1 or more")
	}
	request.Token, request.Rate, request.Reason = s.token, f.Rate, f.Reason
	set(&request.Limit, f.Limit)
	reply, err := s.admin.CountJob(ctx, request)
	if err != nil {
		return refusal(err)
	}
	count := admin.DecodeBulkCount(reply)
	request.AsOf, request.Counted = reply.AsOf, count.Value
	if !count.KeptFrom.IsZero() && !s.json {
		s.note("Retention ends at %s. Some messages from before then are purged, and cannot be taken.", when(count.KeptFrom))
	}
	counted := fmt.Sprintf("Messages to %s: %s.", request.Action, count)
	if f.DryRun || count.Count == (admin.Count{}) {
		return show(s.output, count, func(p *page) { p.line("%s", counted) })
	}
	if request.Inbox == admin.InboxRun {
		counted += " Each has its effect again, even if it has had it."
	}
	if !f.Yes {
		if err := s.ask(ctx, counted); err != nil {
			return err
		}
	}
	job, err := s.admin.StartJob(context.WithoutCancel(ctx), request) // even after Ctrl-C, the job's id must be told
	if err != nil || f.Detach {
		return s.showJob(job, err)
	}
	return s.watch(ctx, job.Id)
}

// ask returns nil if the person at the terminal agrees.
func (s *session) ask(ctx context.Context, question string) error {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return invalid("%s Add --yes to go ahead", question)
	}
	_, _ = fmt.Fprint(s.notes, question, " Go ahead? [y/N] ")
	answers := make(chan string, 1)
	go func() { // a read of the terminal cannot be cancelled; it ends with the process
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return errDeclined
}
