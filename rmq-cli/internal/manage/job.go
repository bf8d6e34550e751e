package manage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

const watchGap = 200 * time.Millisecond

type jobCommands struct {
	Remote `embed:""`
	List   jobList  `cmd:"" help:"List the jobs, newest first."`
	Get    jobGet   `cmd:"" help:"Show a job."`
	Watch  jobWatch `cmd:"" help:"Follow a job until it ends."`
	Stop   jobStop  `cmd:"" help:"Stop a job. What it has changed stays changed."`
	Undo   jobUndo  `cmd:"" help:"Bring back the messages that a job has discarded. Those that were dead are dead again, with their reasons."`
}

type (
	jobList struct {
		Page pageFlags `embed:""`
	}
	jobGet struct {
		ID string `arg:""`
	}
	jobWatch jobGet
	jobStop  jobGet
	jobUndo  struct {
		ID  string   `arg:""`
		Job jobFlags `embed:""`
	}
)

func (c *jobUndo) Run(ctx context.Context, s *session) error {
	return c.Job.run(ctx, s, &adminpb.BulkRequest{Action: admin.BulkUndo, Filter: &adminpb.Filter{Job: c.ID}})
}

func (c *jobList) Run(ctx context.Context, s *session) error {
	jobs, next, err := collect(c.Page.Cursor, int(c.Page.Limit), admin.DecodeJob, func(cursor string, size int32) (*adminpb.JobPage, error) {
		return s.admin.ListJobs(ctx, &adminpb.PageRequest{Token: s.token, Cursor: cursor, Limit: size})
	})
	if err != nil {
		return err
	}
	return showList(s.output, jobs, next, "ID ACTION STATE CHANGED SKIPPED TOTAL STARTED BY", func(j admin.Job) []string {
		return []string{j.ID, j.Action, j.State, number(j.Changed), number(j.Skipped), j.Total.String(), when(j.CreatedAt), j.CreatedBy}
	})
}

func (c *jobGet) Run(ctx context.Context, s *session) error {
	return s.showJob(s.admin.GetJob(ctx, &adminpb.JobRequest{Token: s.token, JobId: c.ID}))
}

func (c *jobStop) Run(ctx context.Context, s *session) error {
	return s.showJob(s.admin.StopJob(ctx, &adminpb.JobRequest{Token: s.token, JobId: c.ID}))
}

func (c *jobWatch) Run(ctx context.Context, s *session) error { return s.watch(ctx, c.ID) }

// watch follows a job to its end, and succeeds only if it did its work. It outlasts a restart of the service.
func (s *session) watch(ctx context.Context, id string) error {
	bar := s.progress("messages")
	for gap, heard := 10*time.Millisecond, time.Now(); ; gap = min(2*gap, watchGap) {
		job, err := s.admin.GetJob(ctx, &adminpb.JobRequest{Token: s.token, JobId: id})
		switch err = refusal(err); {
		case err == nil && job.State != spec.JobRunning:
			_ = bar.Finish()
			return cmp.Or(s.showJob(job, nil), outcome(job))
		case err == nil:
			heard = time.Now()
			bar.ChangeMax64(max(job.Total.Value, job.Changed+job.Skipped+1))
			_ = bar.Set64(job.Changed + job.Skipped)
		case !errors.Is(err, spec.Unavailable) || time.Since(heard) > s.remote.Timeout:
			_ = bar.Exit()
			return about("job "+id, err)
		}
		select {
		case <-time.After(gap):
		case <-ctx.Done():
			_ = bar.Exit()
			return exitError{fmt.Errorf("the job goes on; end it with: rmq job stop %s", id), exitInterrupted}
		}
	}
}

// outcome returns the error of a job that has ended, unless it did its work.
func outcome(job *adminpb.Job) error {
	switch {
	case job.State != spec.JobDone:
		return fmt.Errorf("the job ended as %s", job.State)
	case job.Changed == 0 && job.Error != "":
		return fmt.Errorf("the job changed nothing: %s", printable(job.Error))
	}
	return nil
}

func (s *session) showJob(reply *adminpb.Job, err error) error {
	if err != nil {
		return refusal(err)
	}
	job := admin.DecodeJob(reply)
	filter, err := json.Marshal(job.Filter)
	if err != nil {
		return err
	}
	return show(s.output, job, func(p *page) {
		p.field("Job", job.ID)
		p.field("Action", job.Action+" "+string(filter))
		p.field("To queue", job.ToQueue)
		p.field("Inbox", job.Inbox)
		p.field("Scope", strings.Join(job.States, ",")+" in "+patterns(job.Patterns)+", unchanged since "+when(job.AsOf))
		p.field("State", job.State)
		p.field("Changed", number(job.Changed)+" of "+job.Total.String())
		if job.Skipped > 0 {
			p.field("Skipped", number(job.Skipped))
		}
		for _, skip := range job.Skips {
			p.field("Why", number(skip.Count)+" × "+skip.Reason)
		}
		if len(job.Skips) == 0 || job.State == spec.JobFailed {
			p.field("Error", job.Error)
		}
		p.field("Reason", job.Reason)
		p.field("Started", when(job.CreatedAt)+" by "+job.CreatedBy)
		p.field("Finished", when(job.FinishedAt))
	})
}

// progress returns a bar with no total yet. Only a terminal shows it.
func (s *session) progress(description string) *progressbar.ProgressBar {
	return progressbar.NewOptions(-1,
		progressbar.OptionSetWriter(s.notes), progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))),
		progressbar.OptionSetDescription(description), progressbar.OptionShowCount(), progressbar.OptionShowIts(),
		progressbar.OptionSetItsString("msg"), progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionOnCompletion(func() { _, _ = fmt.Fprintln(s.notes) }),
	)
}
