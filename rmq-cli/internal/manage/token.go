package manage

import (
	"cmp"
	"context"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

type tokenCommands struct {
	Remote `embed:""`
	List   tokenList   `cmd:"" help:"List the tokens. A use shows within 5 s."`
	Create tokenCreate `cmd:"" help:"Create a token."`
	Update tokenUpdate `cmd:"" help:"Change a token's roles, its expiry or the overlap of its secrets."`
	Rotate tokenRotate `cmd:"" help:"Give a token a new secret. The old one works until the overlap ends."`
	Delete tokenDelete `cmd:"" help:"Delete a token."`
	WhoAmI tokenWhoAmI `cmd:"" name:"whoami" help:"Show what the token in use may do."`
}

type (
	tokenList   struct{}
	tokenWhoAmI struct{}
	tokenDelete struct {
		Name string `arg:""`
	}
	tokenSecret struct {
		Name       string `arg:""`
		SecretFile string `nonempty:"" placeholder:"FILE" help:"A file with the secret. Without it, one is generated and shown once."`
	}
	tokenRotate struct {
		Secret  tokenSecret    `embed:""`
		Overlap *spec.Duration `placeholder:"TIME" help:"For how long the old secret goes on working. The default is 24h. After a leak, give 0."`
	}
	tokenCreate struct {
		Secret  tokenSecret `embed:""`
		Role    []string    `required:"" help:"The token's roles; see rmq role list."`
		Expires moment      `placeholder:"TIME" help:"A time in RFC 3339, or a lifetime such as 30d. The default is never."`
	}
	tokenUpdate struct {
		Name         string         `arg:""`
		Role         []string       `help:"Replace the token's roles."`
		Expires      moment         `xor:"expiry" placeholder:"TIME" help:"A time in RFC 3339, or a lifetime such as 30d."`
		NeverExpires bool           `xor:"expiry" help:"Remove the expiry."`
		Overlap      *spec.Duration `placeholder:"TIME" help:"For how long from now the previous secret works. 0 ends it at once."`
	}
)

func (s *session) tokens(ctx context.Context) ([]admin.Token, error) {
	tokens, _, err := collect("", 0, admin.DecodeToken, func(cursor string, _ int32) (*adminpb.ApiTokenPage, error) {
		return s.admin.ListTokens(ctx, s.page(cursor))
	})
	return tokens, err
}

func (tokenList) Run(ctx context.Context, s *session) error {
	tokens, err := s.tokens(ctx)
	if err != nil {
		return err
	}
	return showList(s.output, tokens, "", tokenHeader, tokenRow)
}

const tokenHeader = "NAME ROLES CREATED BY EXPIRES LAST_USED PREVIOUS_UNTIL PREVIOUS_USED" //nolint:gosec // a table's header

func tokenRow(t admin.Token) []string {
	return []string{
		t.Name, strings.Join(t.Roles, ","), when(t.CreatedAt), t.CreatedBy, when(t.ExpiresAt), when(t.LastUsedAt),
		when(t.PreviousUntil), when(t.PreviousUsedAt),
	}
}

func (c *tokenCreate) Run(ctx context.Context, s *session) error {
	secret, err := readSecret("secret-file", c.Secret.SecretFile)
	if err != nil {
		return err
	}
	reply, err := s.admin.CreateToken(ctx, &adminpb.ApiTokenRequest{
		Token: s.token, Name: c.Secret.Name, Roles: c.Role, Secret: secret, ExpiresAt: admin.EncodeExpiry(c.Expires.at(1)),
	})
	if err != nil {
		return refusal(err)
	}
	return s.showToken(reply.Info, reply.Secret, nil)
}

func (c *tokenUpdate) Run(ctx context.Context, s *session) error {
	request := &adminpb.ApiTokenRequest{Token: s.token, Name: c.Name, Roles: c.Role}
	if c.NeverExpires || c.Expires != (moment{}) {
		request.ExpiresAt = admin.EncodeExpiry(c.Expires.at(1))
	}
	if c.Overlap != nil {
		request.Overlap = new(c.Overlap.Milliseconds())
	}
	reply, err := s.admin.UpdateToken(ctx, request)
	return s.showToken(reply, "", err)
}

func (c *tokenRotate) Run(ctx context.Context, s *session) error {
	given, err := readSecret("secret-file", c.Secret.SecretFile)
	if err != nil {
		return err
	}
	var generated string
	if given == nil {
		generated = admin.NewSecret()
	}
	reply, err := s.admin.UpdateToken(ctx, &adminpb.ApiTokenRequest{
		Token: s.token, Name: c.Secret.Name, Secret: cmp.Or(given, &generated),
		Overlap: new(cmp.Or(c.Overlap, new(spec.Duration(admin.DefaultOverlap))).Milliseconds()),
	})
	return s.showToken(reply, generated, err)
}

func (c *tokenDelete) Run(ctx context.Context, s *session) error {
	_, err := s.admin.DeleteToken(ctx, s.named(c.Name))
	return s.deleted("token", c.Name, err)
}

func (tokenWhoAmI) Run(ctx context.Context, s *session) error {
	reply, err := s.admin.WhoAmI(ctx, &adminpb.CallerRequest{Token: s.token})
	if err != nil {
		return refusal(err)
	}
	identity := admin.DecodeIdentity(reply)
	return show(s.output, identity, func(p *page) {
		p.field("Name", identity.Name)
		p.field("Roles", strings.Join(identity.Roles, ","))
		p.line("")
		p.table("PERMISSION NAMES", slice.Map(identity.Grants, func(g admin.Grant) []string {
			return []string{string(g.Permission), patterns(g.Patterns)}
		}))
	})
}

func (s *session) showToken(reply *adminpb.ApiToken, generated string, err error) error {
	if err != nil {
		return refusal(err)
	}
	token := admin.CreatedToken{Token: admin.DecodeToken(reply), Secret: generated}
	return show(s.output, token, func(p *page) {
		p.table(tokenHeader, [][]string{tokenRow(token.Token)})
		p.secret("Secret", generated)
		if !token.PreviousUntil.IsZero() {
			p.line("The previous secret still works. To end it now, run: rmq token update %s --overlap 0", token.Name)
		}
	})
}
