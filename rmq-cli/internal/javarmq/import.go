// Package javarmq copies the queues and the unfinished messages of the Java RMQ into a running RMQ.
// It streams the rows, so its memory does not grow with their number.
package javarmq

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/time/rate"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb/rmqservice"
	"github.com/reliable-message/rmq/rmq-api/shared/dial"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/importpb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/importpb/importservice"
)

const (
	// A batch is sent once it has this many messages or bytes. Small commits leave room for live traffic.
	batchMessages = 500
	batchBytes    = 1 << 20
	// callTries bounds the repeats of a call that the service could not take.
	callTries = 6
)

// Config describes an import.
type Config struct {
	// From is the source's mysql:// URL.
	From string
	// Zone is that of the source's times. Nil takes the URL's serverTimezone, or else the source server's own.
	Zone *time.Location
	// Rename maps a source's queue to its name here. The empty name stands for NULL too.
	Rename map[string]string
	DryRun bool

	Token    string
	Queues   rmqservice.Client
	Messages importservice.Client
	// Say gets the progress, and a line for each thing that is changed or left behind.
	Say func(format string, args ...any)
}

// Counts says what became of the source's queues or messages.
type Counts struct {
	New        int `json:"new"`
	Updated    int `json:"updated"`
	Present    int `json:"present"`
	LeftBehind int `json:"left_behind"`
}

// Summary is what an import did, or with DryRun would do.
type Summary struct {
	DryRun   bool   `json:"dry_run"`
	TimeZone string `json:"time_zone"`
	Queues   Counts `json:"queues"`
	Messages Counts `json:"messages"`
	// States counts the new and the updated messages.
	States map[spec.State]int `json:"states"`
	// Newest is when the latest message was created. It shows whether the time zone is right.
	Newest time.Time `json:"newest,omitzero"`
}

type run struct {
	Config
	summary Summary
	// destinations is by the source's name, and sourceNames by ours.
	destinations map[string]destination
	sourceNames  map[string]string
}

// Import copies all that RMQ can hold. After an error, what was copied stays, and a repeat does the rest.
func Import(ctx context.Context, config Config) (Summary, error) {
	r := &run{
		Config: config, destinations: map[string]destination{}, sourceNames: map[string]string{},
		summary: Summary{DryRun: config.DryRun, States: map[spec.State]int{}},
	}
	err := r.copyAll(ctx)
	return r.summary, err
}

// takeZoneFromURL goes by the JDBC parameter that made the Java RMQ write its times in another zone than its own.
func (r *run) takeZoneFromURL() error {
	name, err := database.MySQLTimeZone(r.From)
	if err != nil || name == "" || r.Zone != nil {
		return err
	}
	if r.Zone, err = ParseZone(name); err != nil {
		return errors.New("the parameter serverTimezone or connectionTimeZone names no zone that RMQ knows: name it with --time-zone")
	}
	return nil
}

func (r *run) copyAll(ctx context.Context) error {
	if err := r.takeZoneFromURL(); err != nil {
		return sourceError(err)
	}
	from, err := openSource(ctx, r.From)
	if err != nil {
		return sourceError(err)
	}
	defer from.close()
	total, zone, err := from.survey(ctx)
	if err != nil {
		return sourceError(err)
	}
	if r.summary.TimeZone = zone; r.Zone != nil {
		r.summary.TimeZone = r.Zone.String()
	}
	// An empty batch tries the token, before anything is declared.
	if err := r.send(ctx, nil); err != nil {
		return err
	}
	if err := r.importQueues(ctx, from); err != nil {
		return err
	}
	if err := r.importMessages(ctx, from, total); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(r.Rename)) {
		if _, met := r.destinations[name]; !met {
			r.Say("--rename: the source has no queue %q", name)
		}
	}
	if r.summary.Newest.After(time.Now().Add(time.Minute)) {
		r.Say("some times lie in the future, and are taken as now; is --time-zone right?")
	}
	return nil
}

func (r *run) importMessages(ctx context.Context, from *source, total int) error {
	var batch []*importpb.ImportedMessage
	var read, size int
	progress := rate.Sometimes{Interval: time.Second}
	for row, err := range from.messages(ctx) {
		if err != nil {
			return sourceError(err)
		}
		read++
		m, err := r.convert(ctx, &row)
		if err != nil {
			return err
		}
		if m != nil {
			batch, size = append(batch, m), size+len(m.MessageBody)
		}
		if len(batch) < batchMessages && size < batchBytes {
			continue
		}
		if err := r.send(ctx, batch); err != nil {
			return err
		}
		batch, size = nil, 0
		progress.Do(func() { r.Say("%d of %d messages", read, total) })
	}
	if err := r.send(ctx, batch); err != nil {
		return err
	}
	r.Say("%d of %d messages", read, total)
	return nil
}

// convert returns nil for a message that is left behind.
func (r *run) convert(ctx context.Context, row *messageRow) (*importpb.ImportedMessage, error) {
	to, err := r.destination(ctx, row.queue, nil)
	if err != nil {
		return nil, err
	}
	if to.refusal != nil {
		r.leave(row.id, fmt.Errorf("its queue %q is left behind", row.queue))
		return nil, nil
	}
	m, err := messageOf(row, to.name, r.Zone)
	if err != nil {
		r.leave(row.id, err)
	} else if created := wire.DecodeTime(m.CreatedAt); created.After(r.summary.Newest) {
		r.summary.Newest = created
	}
	return m, nil
}

func (r *run) send(ctx context.Context, batch []*importpb.ImportedMessage) error {
	reply, err := call(ctx, func() (*importpb.ImportReply, error) {
		return r.Messages.ImportMessages(ctx, &importpb.ImportRequest{Token: r.Token, Messages: batch, DryRun: r.DryRun})
	})
	if err != nil {
		return err
	}
	for i, result := range reply.Results {
		switch spec.ImportEffect(result.Effect) {
		case spec.ImportNew:
			r.summary.Messages.New++
			r.summary.States[spec.State(batch[i].State)]++
		case spec.ImportUpdated:
			r.summary.Messages.Updated++
			r.summary.States[spec.State(batch[i].State)]++
		case spec.ImportPresent:
			r.summary.Messages.Present++
		default:
			r.leave(batch[i].MessageId, wire.DecodeError(result.Error))
		}
	}
	return nil
}

func (r *run) leave(id string, cause error) {
	r.summary.Messages.LeftBehind++
	r.Say("left behind: message %q: %s", id, explain(cause))
}

// call makes a call that is safe to repeat, and repeats it while the service is unavailable.
func call[Reply any](ctx context.Context, once func() (*Reply, error)) (*Reply, error) {
	return backoff.Retry(ctx, func() (*Reply, error) {
		reply, err := once()
		if err == nil {
			return reply, nil
		}
		if err = dial.Error(err); !errors.Is(err, spec.Unavailable) {
			err = backoff.Permanent(err)
		}
		return nil, err
	}, backoff.WithMaxTries(callTries))
}

func sourceError(err error) error { return fmt.Errorf("--from: %w", err) }
