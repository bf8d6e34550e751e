package rmq

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/pause"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// reportCheck is how often a relay sees whether it has news. Without any, it reports a little sooner than it must.
const reportCheck = 500 * time.Millisecond

// identify finds the id and the name under which the outbox's relays report.
func (o *OutboxCore) identify(ctx context.Context) error {
	tags, err := o.db.tags(ctx, outboxTag)
	if o.id = tags.own; err != nil || o.name != "" {
		return err
	}
	var name string
	err = queryRow(ctx, o.db, "SELECT "+o.db.choose("current_database()", "DATABASE()", sqliteFile)).Scan(&name)
	if o.db.Dialect == SQLite {
		name = filepath.Base(cmp.Or(name, "memory"))
	}
	o.name = cleanLine(name, spec.MaxName)
	return err
}

// cleanLine makes any text fit a report. A row's own text may be the reason why it is parked.
func cleanLine(text string, limit int) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return '?'
		}
		return r
	}, strings.ToValidUTF8(text[:min(len(text), limit)], "?"))
}

// reporter tells the service about one relay and its outbox. A slow count does not hold up a report.
type reporter struct {
	*OutboxCore
	health *relayHealth
	name   string
	// census is nil while the relay stands by, or cannot count.
	census  atomic.Pointer[census]
	sighted sightings
}

// reportLoop reports until ctx ends, or returns the error that no wait can cure.
func (r *reporter) reportLoop(ctx context.Context) error {
	type news struct {
		status spec.RelayStatus
		parked int
	}
	var told news
	for toldAt, wait := (time.Time{}), time.Duration(0); pause.For(ctx, wait); wait = reportCheck {
		status, cause := r.health.status()
		now := news{status, r.census.Load().parkedRows()}
		if now == told && time.Since(toldAt) < spec.RelayReportEvery-2*reportCheck {
			continue
		}
		began, err := time.Now(), r.report(ctx, status, cause)
		switch isNew := r.health.noteReport(err); {
		case refusesToken(err):
			return err
		case err == nil:
			told, toldAt = now, began
		case isNew && ctx.Err() == nil:
			r.client.log.Warn("rmq: the relay cannot report to the service, and will keep trying", "error", err)
		}
	}
	return nil
}

// sayStopped makes the last report. If that fails, the service finds the relay silent.
func (r *reporter) sayStopped(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	counting, endCount := context.WithTimeout(ctx, time.Second) // a slow count must leave the report its time
	r.count(counting)
	endCount()
	_ = r.report(ctx, spec.RelayStopped, nil)
}

func (r *reporter) report(ctx context.Context, status spec.RelayStatus, cause error) error {
	report := &rmqpb.RelayReport{
		Token: r.client.cfg.Token, OutboxId: r.id, OutboxName: r.OutboxCore.name, Relay: r.name, Status: string(status),
		Backlog: r.census.Load().encode(), Destinations: r.health.listDestinations(),
	}
	if cause != nil {
		report.Error = cleanLine(cause.Error(), spec.MaxReason)
	}
	_, err := r.client.stub.ReportRelay(ctx, report)
	return r.client.callError(ctx, err)
}
