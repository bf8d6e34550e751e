package manage

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

type messageCommands struct {
	Remote `embed:""`
	List   messageList   `cmd:"" help:"Find messages, newest first."`
	Get    messageGet    `cmd:"" help:"Show a message, its timeline and what happens next."`
	Dead   messageDead   `cmd:"" help:"Group the dead messages by reason."`
	Export messageExport `cmd:"" help:"Print the messages that match as JSON Lines."`

	Resend    messageResend    `cmd:"" help:"Replay dead or discarded messages, or hasten waiting ones, by id."`
	Replay    messageReplay    `cmd:"" help:"Give the dead messages that match fresh attempts."`
	Retry     messageRetry     `cmd:"" help:"Make the next attempt now for the waiting messages that match."`
	Redeliver messageRedeliver `cmd:"" help:"Deliver done messages again, by id or by filter."`
	Discard   messageDiscard   `cmd:"" help:"Give up messages, by id or by filter. A copy that is already in the broker can still arrive."`
	Recheck   messageRecheck   `cmd:"" help:"Ask the producer again about messages in doubt, by id or by filter."`
	Confirm   messageConfirm   `cmd:"" help:"Say that a pre-message's transaction committed."`
	Cancel    messageCancel    `cmd:"" help:"Say that a pre-message's transaction rolled back."`

	Send    messageSend    `cmd:"" help:"Send a message, or a pre-message."`
	Receive messageReceive `cmd:"" help:"Take messages from a pull queue. Answer each with ack or fail."`
	Ack     messageAck     `cmd:"" help:"Say that messages have been handled."`
	Extend  messageExtend  `cmd:"" help:"Say that messages are still being handled, so that they are not resent."`
	Fail    messageFail    `cmd:"" help:"Say that a message could not be handled."`
}

// filterFlags use pointers to tell an empty value, as from a script's unset variable, from a flag that is left out.
type filterFlags struct {
	ID                *string `help:"The message with this id. With --queue, also the delivery of a topic's message with this id."`
	Key               *string `help:"Messages with this key."`
	Queue             *string `help:"Messages of this queue."`
	Topic             *string `help:"Messages sent to this topic, and their deliveries. * means every topic."`
	WithoutDeliveries bool    `help:"With --topic: only its own messages."`
	State             *string `help:"prepared, in_doubt, cancelled, ready, routed, sent, done, dead or discarded."`
	Group             *string `name:"reason-group" placeholder:"REASON" help:"Dead messages with this reason, as rmq message dead --json gives it."`
	ExactReason       *string `placeholder:"REASON" help:"Dead messages with this whole reason."`
	ReasonText        *string `placeholder:"TEXT" help:"Messages whose reason holds this text."`
	From              moment  `placeholder:"TIME" help:"Created at or after: a time in RFC 3339, or an age such as 2h."`
	To                moment  `placeholder:"TIME" help:"Created before."`
	ChangedFrom       moment  `placeholder:"TIME" help:"Entered its state, such as done or dead, at or after."`
	ChangedTo         moment  `placeholder:"TIME" help:"Entered its state before."`
	Job               *string `placeholder:"ID" help:"Messages that this job has changed."`
}

func (f filterFlags) encode() (*adminpb.Filter, error) {
	var err error
	text := func(flag string, value *string) string {
		if value != nil && *value == "" {
			err = invalid("--%s is empty; leave it out to match every message", flag)
		}
		return *cmp.Or(value, new(""))
	}
	filter := admin.Filter{
		ID: text("id", f.ID), Key: text("key", f.Key), Queue: text("queue", f.Queue), Topic: text("topic", f.Topic),
		State: spec.State(text("state", f.State)), ReasonGroup: text("reason-group", f.Group), From: f.From.at(-1), To: f.To.at(-1),
		Job: text("job", f.Job), ChangedFrom: f.ChangedFrom.at(-1), ChangedTo: f.ChangedTo.at(-1),
		WithoutDeliveries: f.WithoutDeliveries, ExactReason: text("exact-reason", f.ExactReason), ReasonText: text("reason-text", f.ReasonText),
	}
	return filter.Encode(), err
}

// moment is a time, or a distance from now.
type moment struct {
	time     time.Time
	distance *time.Duration
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *moment) UnmarshalText(text []byte) error {
	if distance := spec.Duration(0); distance.UnmarshalText(text) == nil && distance >= 0 {
		m.distance = new(distance.Std())
	} else if m.time.UnmarshalText([]byte(strings.Replace(string(text), " ", "T", 1))) != nil {
		return fmt.Errorf("%.40q is neither a time with its zone, such as 2030-01-31T15:04:05+08:00, nor a duration such as 90m or 30d", text)
	}
	return nil
}

// at returns the time. A distance counts forwards if direction is 1, and backwards if it is -1.
func (m moment) at(direction int64) time.Time {
	if m.distance != nil {
		return time.Now().Add(time.Duration(direction * int64(*m.distance)))
	}
	return m.time
}

type pageFlags struct {
	Limit  uint16 `default:"50" help:"Show this many, or all if 0."`
	Cursor string `help:"Go on where an earlier list ended."`
}

type messageList struct {
	Filter filterFlags `embed:""`
	Page   pageFlags   `embed:""`
}

func (c *messageList) Run(ctx context.Context, s *session) error {
	filter, err := c.Filter.encode()
	if err != nil {
		return err
	}
	messages, next, err := collect(c.Page.Cursor, int(c.Page.Limit), admin.DecodeSummary, func(cursor string, size int32) (*adminpb.MessagePage, error) {
		return s.admin.SearchMessages(ctx, &adminpb.SearchRequest{Token: s.token, Filter: filter, Cursor: cursor, Limit: size})
	})
	if err != nil {
		return err
	}
	return showList(s.output, messages, next, summaryHeader, summaryRow)
}

const summaryHeader = "ID STATE QUEUE KEY ATTEMPTS CREATED REASON"

func summaryRow(m admin.Summary) []string {
	return []string{m.ID, string(m.State), place(m.Queue, m.Topic), m.Key, number(m.Attempts), when(m.CreatedAt), brief(m.Reason)}
}

func place(queue, topic string) string { return cmp.Or(queue, "topic "+topic) }

type messageGet struct {
	ID   string `arg:""`
	Body bool   `help:"Print only the body, byte for byte."`
}

func (c *messageGet) Run(ctx context.Context, s *session) error {
	reply, err := s.admin.GetMessage(ctx, &rmqpb.MessageRequest{Token: s.token, MessageId: c.ID})
	switch {
	case err != nil:
		return refusal(err)
	case c.Body && reply.Content == nil:
		return refusal(spec.Forbidden.Errorf("the body needs the %s permission", spec.ReadBodies))
	case c.Body:
		_, err = s.w.Write(reply.Content.Body)
		return err
	}
	m := admin.DecodeMessage(reply)
	return show(s.output, m, func(p *page) { p.message(m) })
}

func (p *page) message(m admin.Message) {
	p.field("ID", m.ID)
	p.field("State", string(m.State))
	p.field("Next", m.Next.Text)
	p.field("Reason", m.Reason)
	p.field("Queue", m.Queue)
	p.field("Topic", m.Topic)
	p.field("Routing key", m.RoutingKey)
	p.field("Key", m.Key)
	p.field("Producer", m.Producer)
	p.field("Parent", m.ParentID)
	if m.MaxAttempts > 0 {
		p.field("Attempts", fmt.Sprintf("%d of %d", m.Attempts, m.MaxAttempts))
	}
	if m.WaitsBehind != nil {
		p.field("Waits behind", m.WaitsBehind.ID)
	}
	p.field("Actions", strings.Join(m.Actions, ", "))
	p.line("")
	p.table("TIME EVENT BY DETAIL", slice.Map(m.Story(), func(e admin.Event) []string {
		return []string{when(e.At), e.Kind, e.Actor, e.Detail}
	}))
	if len(m.Deliveries) > 0 {
		p.line("")
		p.table(summaryHeader, slice.Map(m.Deliveries, summaryRow))
	}
	p.content(m.Content)
}

func (p *page) content(c admin.Content) {
	if c.Body == "" && c.BodyBase64 == "" {
		return
	}
	p.line("")
	p.field("Content type", c.ContentType)
	p.field("Encoding", c.ContentEncoding)
	p.field("Type", c.Type)
	if c.Priority > 0 {
		p.field("Priority", number(c.Priority))
	}
	p.field("Correlation", c.CorrelationID)
	p.field("Reply to", c.ReplyTo)
	for _, name := range slices.Sorted(maps.Keys(c.Headers)) {
		p.field("Header", name+": "+c.Headers[name])
	}
	p.field("Body, base64", c.BodyBase64)
	p.block(c.Body)
}

type messageDead struct {
	Filter filterFlags `embed:""`
	Exact  bool        `help:"Group by the whole reason, with no id or number masked."`
}

func (c *messageDead) Run(ctx context.Context, s *session) error {
	filter, err := c.Filter.encode()
	if err != nil {
		return err
	}
	reply, err := s.admin.GroupDeadMessages(ctx, &adminpb.FilterRequest{Token: s.token, Filter: filter, Exact: c.Exact})
	if err != nil {
		return refusal(err)
	}
	groups := admin.DecodeDeadGroups(reply)
	return show(s.output, groups, func(p *page) {
		if len(groups.Items) == 0 && !groups.Capped {
			p.line("No message is dead.")
			return
		}
		p.table("COUNT QUEUE LAST EXAMPLE REASON", slice.Map(groups.Items, func(g admin.DeadGroup) []string {
			return []string{admin.Count{Value: g.Count, Capped: g.Capped}.String(), place(g.Queue, g.Topic), when(g.LastAt), g.ExampleID, g.Reason}
		}))
		if groups.Capped {
			p.line("Some dead messages are in none of these groups. rmq message list --state dead searches them all.")
		}
	})
}

type messageExport struct {
	Filter filterFlags `embed:""`
}

func (c *messageExport) Run(ctx context.Context, s *session) error {
	filter, err := c.Filter.encode()
	if err != nil {
		return err
	}
	return s.export(ctx, admin.ExportMessages(s.admin, s.token, filter))
}

func (s *session) export(ctx context.Context, export admin.Export) error {
	out := bufio.NewWriter(s.w)
	bar := s.progress("exported")
	defer bar.Exit() //nolint:errcheck // it only ends the bar's line
	if err := export(ctx, out, func(items int) { _ = bar.Add(items) }); err != nil {
		return refusal(err)
	}
	return out.Flush()
}
