// Package manage holds the commands that manage a running RMQ. They are thin over its RPC, which alone
// decides what a token may do.
package manage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb/rmqservice"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/credentials"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb/adminservice"
	"github.com/reliable-message/rmq/rmq-runtime/settings"
)

// Commands is embedded in the grammar of rmq. Parse it with OnlyConnectionFromVariables.
type Commands struct {
	Status    statusCommand    `cmd:"" help:"Show what is waiting, what is stuck, and why."`
	Queue     queueCommands    `cmd:"" help:"Manage queues."`
	Topic     topicCommands    `cmd:"" help:"Manage topics."`
	Producer  producerCommands `cmd:"" help:"Manage producers."`
	Message   messageCommands  `cmd:"" help:"Send, find and resolve messages."`
	Job       jobCommands      `cmd:"" help:"Follow, stop and undo bulk work."`
	Reconcile reconcileCommand `cmd:"" help:"Check a list of ids or keys against a queue or topic, or balance one over a period."`
	Outbox    outboxCommands   `cmd:"" help:"See what the relays of outboxes report."`
	User      userCommands     `cmd:"" help:"Manage the console's users."`
	Role      roleCommands     `cmd:"" help:"Manage roles."`
	Token     tokenCommands    `cmd:"" help:"Manage API tokens."`
	Audit     auditCommand     `cmd:"" help:"Show the audit log, newest first."`
	Apply     applyCommand     `cmd:"" help:"Declare the queues, topics, bindings, producers, roles and tokens of a YAML file."`
	Import    importCommand    `cmd:"" help:"Copy the queues and unfinished messages of the Java RMQ."`
}

const connection = "Connection"

// Remote says how to reach the service, and as whom.
type Remote struct {
	Service settings.Service `embed:"" group:"Connection"`
	Token   settings.Secret  `group:"Connection" nonempty:"" placeholder:"TOKEN" help:"An API token. The default is the admin's, from the data folder of a local rmq serve."`
	Data    string           `group:"Connection" default:"rmq-data" placeholder:"DIR" help:"That data folder (default ${default})."`
	Timeout time.Duration    `group:"Connection" default:"30s" env:"-" help:"How long one call may take."`
	JSON    bool             `help:"Print JSON, as the HTTP API does."`
}

// OnlyConnectionFromVariables keeps a stray variable, such as an application's RMQ_QUEUE, from changing
// which messages a command acts on.
func OnlyConnectionFromVariables() kong.Option {
	connects := func(f *kong.Flag) bool { return f.Group != nil && f.Group.Key == connection }
	var strip func(node *kong.Node, ours bool)
	strip = func(node *kong.Node, ours bool) {
		ours = ours || slices.ContainsFunc(node.Flags, connects)
		for _, flag := range node.Flags {
			if ours && !connects(flag) {
				flag.Envs, flag.Tag.Envs = nil, nil
			}
		}
		for _, child := range node.Children {
			strip(child, ours)
		}
	}
	return kong.PostBuild(func(k *kong.Kong) error {
		strip(k.Model.Node, false)
		return nil
	})
}

// session is what a command's Run gets. It lasts as long as the process.
type session struct {
	output
	remote *Remote
	route  settings.Route
	token  string
	rmq    rmqservice.Client
	admin  adminservice.Client
}

// ProvideSession is found by kong.
func (r *Remote) ProvideSession(ctx context.Context, line *kong.Context) (*session, error) { //nolint:revive // only kong calls it
	if err := r.refuseEmpty(line); err != nil {
		return nil, err
	}
	s := &session{remote: r, token: string(r.Token), output: r.output()}
	if s.token == "" {
		file, err := credentials.Read(r.Data)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, refusal(spec.Unauthenticated.Errorf(
				"no token: set RMQ_TOKEN, or name the data folder of rmq serve with --data (%s does not exist)", credentials.Path(r.Data)))
		}
		if err != nil {
			return nil, err
		}
		s.token = file.Token
	}
	var err error
	if s.route, err = r.Service.Route(ctx, slog.New(slog.DiscardHandler)); err != nil {
		return nil, invalid("%v", err)
	}
	options, _, err := s.route.Dial(r.Timeout)
	if err != nil {
		return nil, invalid("%v", err)
	}
	var rmqErr, adminErr error
	s.rmq, rmqErr = rmqservice.NewClient("rmq", options...)
	s.admin, adminErr = adminservice.NewClient("rmq", options...)
	if err := cmp.Or(rmqErr, adminErr); err != nil || r.Token != "" {
		return s, err
	}
	// Nobody typed this token, so a refusal has to say where it came from.
	_, err = s.admin.WhoAmI(ctx, &adminpb.CallerRequest{Token: s.token})
	if err = refusal(err); errors.Is(err, spec.Unauthenticated) {
		err = fmt.Errorf("%w (the token came from %s; if it has been rotated, set RMQ_TOKEN)", err, credentials.Path(r.Data))
	}
	return s, err
}

// refuseEmpty keeps a script's unset variable from selecting a default, such as the admin's token or a generated id.
// It covers the flags that have the tag nonempty.
func (r *Remote) refuseEmpty(line *kong.Context) error {
	for _, step := range line.Path {
		if flag := step.Flag; flag != nil && flag.Tag.Has("nonempty") && flag.Target.IsZero() {
			return invalid("--%s is empty; give it a value or leave it out", flag.Name)
		}
	}
	for _, variable := range []string{"RMQ_TOKEN", "RMQ_TOKEN_FILE"} {
		if _, isSet := os.LookupEnv(variable); isSet && r.Token == "" {
			return invalid("%s is empty; give it a value or unset it", variable)
		}
	}
	return nil
}

func (r *Remote) output() output { return output{json: r.JSON, w: os.Stdout, notes: os.Stderr} }

// client returns the SDK, for the calls of producers and consumers. It makes one attempt at each.
func (s *session) client() (*rmq.Client, error) {
	return rmq.New(rmq.Config{Addrs: s.route.Addrs, Resolver: s.route.Resolver, TLS: s.route.TLS, Token: s.token, Timeout: s.remote.Timeout, RetryFor: -1})
}

func (s *session) named(name string) *rmqpb.NameRequest {
	return &rmqpb.NameRequest{Token: s.token, Name: name}
}

func (s *session) page(cursor string) *adminpb.PageRequest {
	return &adminpb.PageRequest{Token: s.token, Cursor: cursor, Limit: spec.MaxItems}
}

// deleted reports the outcome of a delete call.
func (s *session) deleted(kind, name string, err error) error {
	if err != nil {
		return refusal(err)
	}
	return show(s.output, map[string]string{"deleted": name}, func(p *page) { p.line("Deleted %s %s.", kind, name) })
}

// collect reads pages until the list ends, or until it has at least limit items if limit is above 0.
func collect[Item, View any, Page admin.PageReply[Item]](cursor string, limit int, decode func(Item) View, read func(cursor string, size int32) (Page, error)) (items []View, next string, err error) {
	items = []View{}
	for {
		size := spec.MaxItems
		if limit > 0 {
			size = min(size, limit-len(items))
		}
		reply, err := read(cursor, int32(size))
		if err != nil {
			return nil, "", refusal(err)
		}
		items = append(items, slice.Map(reply.GetItems(), decode)...)
		if cursor = reply.GetNextCursor(); cursor == "" || (limit > 0 && len(items) >= limit) {
			return items, cursor, nil
		}
	}
}

func readSecret(flag, path string) (*string, error) {
	if path == "" {
		return nil, nil
	}
	secret, err := settings.ReadSecret(path)
	if err != nil {
		return nil, invalid("%v", fmt.Errorf("--%s: %w", flag, err))
	}
	return new(string(secret)), nil
}

// set overwrites a setting if its flag was given.
func set[T any](setting, flag *T) {
	if flag != nil {
		*setting = *flag
	}
}
