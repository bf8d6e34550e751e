package manage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cli/internal/manifest"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

type applyCommand struct {
	Remote    `embed:""`
	File      string   `short:"f" required:"" placeholder:"FILE" help:"The YAML file, or - for standard input."`
	DryRun    bool     `help:"Check the file and show what would change."`
	Prune     bool     `help:"Remove the bindings that the file does not list, from its topics and from its subscribing queues."`
	SetSecret []string `placeholder:"KIND/NAME" help:"Replace the stored secret of this queue, topic, producer or token with the file's, as in token/accounts."`
}

// applied is a step that was taken, or that a dry run would take.
type applied struct {
	manifest.Step
	revealed
}

// revealed is what a step says of its secrets, this once.
type revealed struct {
	// Secret is that of a new token, if the service generated it.
	Secret string `json:"secret,omitempty"`
	// PlainSecrets names the signing secrets that were set as plain text. Their whsec_ form is not shown: a pipeline's
	// log would hide the secret that it was given, but not that.
	PlainSecrets []string `json:"plain_secrets,omitempty"`
}

func plainSecrets(endpoints spec.Endpoints) revealed {
	return revealed{PlainSecrets: slices.Sorted(maps.Keys(endpoints.StandardSecrets()))}
}

func (c *applyCommand) Run(ctx context.Context, s *session) error {
	file, err := c.read()
	if err != nil {
		return invalid("%s: %v", c.File, err)
	}
	current, err := s.current(ctx, file)
	if err != nil {
		return err
	}
	steps, err := file.Plan(current, c.Prune)
	if err != nil {
		return invalid("%s: %v", c.File, err)
	}
	if err := c.settleSecrets(ctx, s, steps); err != nil {
		return err
	}
	// Steps that were taken are shown even if a later one fails, for they may hold a secret.
	done, bar := []applied{}, s.progress("declarations")
	bar.ChangeMax(len(steps))
	for _, step := range steps {
		var secrets revealed
		if !c.DryRun && step.Action.Changes() {
			if secrets, err = s.take(ctx, step); err != nil {
				err = about(fmt.Sprintf("stopped at %s %q", step.Kind, step.Name), err)
				break
			}
		}
		done = append(done, applied{step, secrets})
		_ = bar.Add(1)
	}
	_ = bar.Finish()
	result := struct {
		DryRun bool      `json:"dry_run"`
		Items  []applied `json:"items"`
	}{c.DryRun, done}
	return cmp.Or(show(s.output, result, func(p *page) { p.steps(done, c.DryRun) }), err, conflicts(steps))
}

// settleSecrets asks the service how each of the file's secrets compares with the stored one.
func (c *applyCommand) settleSecrets(ctx context.Context, s *session, steps []manifest.Step) error {
	for _, id := range c.SetSecret {
		if !slices.ContainsFunc(steps, func(step manifest.Step) bool { return step.ID() == id && len(step.Secrets()) > 0 }) {
			return invalid("--set-secret: the file gives no secret for %q; write a kind and a name, as in token/accounts", id)
		}
	}
	for i := range steps {
		step := &steps[i]
		for _, secret := range step.Secrets() {
			reply, err := s.rmq.CompareSecret(ctx, &rmqpb.CompareSecretRequest{
				Token: s.token, Kind: step.Kind, Name: step.Name, Setting: secret.Setting, Secret: secret.Value,
			})
			if err != nil {
				return about(fmt.Sprintf("%s %q", step.Kind, step.Name), err)
			}
			step.Settle(secret, spec.SecretMatch(reply.Match), slices.Contains(c.SetSecret, step.ID()))
		}
	}
	return nil
}

// conflicts returns an error if a declaration was skipped for its secret.
func conflicts(steps []manifest.Step) error {
	var ids []string
	for _, step := range steps {
		if step.Action == manifest.Conflict {
			ids = append(ids, step.ID())
		}
	}
	if len(ids) == 0 {
		return nil
	}
	list := strings.Join(ids, ",")
	return refusal(spec.Conflict.Errorf(
		"skipped %s; give the file the current secret or none, or, if the file's is new or known to be safe, add --set-secret %s", list, list))
}

func (c *applyCommand) read() (*manifest.File, error) {
	if c.File == "-" {
		return manifest.Read(os.Stdin, ".")
	}
	file, err := os.Open(c.File)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return manifest.Read(file, filepath.Dir(c.File))
}

// current reads only what the file needs, so that a file of queues needs no right to see tokens.
func (s *session) current(ctx context.Context, f *manifest.File) (c manifest.Current, err error) {
	subscribers := f.Subscribers()
	hasTopics, hasAccess := len(f.Topics)+len(subscribers) > 0, len(f.Roles)+len(f.Tokens) > 0
	me, err := s.admin.WhoAmI(ctx, &adminpb.CallerRequest{Token: s.token})
	if err != nil {
		return c, refusal(err)
	}
	c.Me = admin.DecodeIdentity(me)
	if len(f.Queues) > 0 {
		overview, err := s.admin.GetOverview(ctx, &adminpb.OverviewRequest{Token: s.token, Limit: 1})
		if err != nil {
			return c, refusal(err)
		}
		c.HasBroker = overview.Broker != admin.BrokerNone
	}
	c.Queues = byName(ctx, &err, hasTopics || len(f.Queues) > 0, s.queues, func(q spec.Queue) string { return q.Name })
	c.Topics = byName(ctx, &err, hasTopics, s.topics, func(t spec.Topic) string { return t.Name })
	c.Producers = byName(ctx, &err, len(f.Producers) > 0, s.producers, func(p spec.Producer) string { return p.Name })
	c.Roles = byName(ctx, &err, hasAccess, s.roles, func(r admin.Role) string { return r.Name })
	c.Tokens = byName(ctx, &err, hasAccess, s.tokens, func(t admin.Token) string { return t.Name })
	for _, queue := range subscribers {
		if _, stored := c.Queues[queue]; stored && err == nil {
			var bindings []spec.TopicBinding
			bindings, err = s.bindings(ctx, queue)
			c.Bindings = append(c.Bindings, bindings...)
		}
	}
	return c, err
}

// byName reads a list if it is needed and no earlier read has failed.
func byName[T any](ctx context.Context, failure *error, needed bool, list func(context.Context) ([]T, error), name func(T) string) map[string]T {
	var items []T
	if needed && *failure == nil {
		items, *failure = list(ctx)
	}
	named := make(map[string]T, len(items))
	for _, item := range items {
		named[name(item)] = item
	}
	return named
}

// take carries out a step.
func (s *session) take(ctx context.Context, step manifest.Step) (secrets revealed, err error) {
	switch {
	case step.Queue != nil:
		step.Queue.RestoreSecret = step.RestoresSecret
		reply, err := s.declareQueue(ctx, *step.Queue)
		return plainSecrets(wire.DecodeQueue(reply).Endpoints()), err
	case step.Topic != nil:
		step.Topic.RestoreSecret = step.RestoresSecret
		reply, err := s.rmq.DeclareTopic(ctx, wire.EncodeTopicPatch(s.token, *step.Topic))
		return plainSecrets(wire.DecodeTopic(reply).Endpoints()), err
	case step.Action == manifest.Remove:
		_, err = s.rmq.UnbindQueue(ctx, wire.EncodeUnbind(s.token, step.Binding.Topic, step.Binding.Filter()))
	case step.Binding != nil:
		_, err = s.rmq.BindQueue(ctx, &rmqpb.BindRequest{Token: s.token, Topic: step.Binding.Topic, Binding: wire.EncodeBinding(step.Binding.Binding)})
	case step.Producer != nil:
		step.Producer.RestoreSecret = step.RestoresSecret
		reply, err := s.rmq.DeclareProducer(ctx, wire.EncodeProducerPatch(s.token, *step.Producer))
		return plainSecrets(wire.DecodeProducer(reply).Endpoints()), err
	case step.Role != nil:
		_, err = s.admin.DeclareRole(ctx, &adminpb.RoleRequest{Token: s.token, Role: step.Role.Encode(), IfVersion: &step.Role.Version})
	default:
		secrets.Secret, err = s.declareToken(ctx, step)
	}
	return secrets, err
}

func (s *session) declareToken(ctx context.Context, step manifest.Step) (secret string, err error) {
	t := step.Token
	request := &adminpb.ApiTokenRequest{Token: s.token, Name: t.Name, Roles: t.Roles, ExpiresAt: admin.EncodeExpiry(t.ExpiresAt)}
	if step.SetsSecret {
		request.Secret = &t.Secret
	}
	if step.Action != manifest.Create || step.RestoresSecret {
		request.IfVersion = &t.Version
	}
	if step.Action != manifest.Create {
		_, err = s.admin.UpdateToken(ctx, request)
		return "", err
	}
	created, err := s.admin.CreateToken(ctx, request)
	if err != nil {
		return "", err
	}
	return created.Secret, nil
}

func (p *page) steps(steps []applied, dryRun bool) {
	for _, step := range steps {
		p.line("%-9s %s %s", step.Action, step.Kind, step.Name)
		for _, change := range step.Changes {
			p.line("            %s: %s -> %s", change.Setting, cmp.Or(string(change.From), "none"), cmp.Or(string(change.To), "none"))
		}
		if step.Action == manifest.Keep {
			p.line("            it is not in this file")
		}
		if step.Reason != "" {
			p.line("            %s", step.Reason)
		}
		if step.SetsSecret {
			p.line("            secret: set as the file says")
		}
		if step.Secret != "" {
			p.line("            secret, shown only this once: %s", step.Secret)
		}
		for _, setting := range step.PlainSecrets {
			p.line("            %s is plain text: give a Standard Webhooks library whsec_ and then its base64", setting)
		}
	}
	if dryRun {
		p.line("This was a dry run: nothing has changed.")
	}
}
