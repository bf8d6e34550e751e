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

type roleCommands struct {
	Remote  `embed:""`
	List    roleList    `cmd:"" help:"List the roles."`
	Declare roleDeclare `cmd:"" help:"Create or change a role."`
	Delete  roleDelete  `cmd:"" help:"Delete a role that nobody has."`
}

type (
	roleList   struct{}
	roleDelete struct {
		Name string `arg:""`
	}
	roleDeclare struct {
		Name        string            `arg:""`
		Permission  []spec.Permission `required:"" help:"produce, consume, subscribe, read, read_bodies, operate, write_queues, administer or schedule."`
		Pattern     []string          `required:"" help:"The names of queues, topics and producers that it covers. * stands for any text."`
		Description *string           `help:"What the role is for. Left out, it stays as it is."`
	}
)

func (s *session) roles(ctx context.Context) ([]admin.Role, error) {
	reply, err := s.admin.ListRoles(ctx, &adminpb.CallerRequest{Token: s.token})
	if err != nil {
		return nil, refusal(err)
	}
	return slice.Map(reply.Items, admin.DecodeRole), nil
}

func (roleList) Run(ctx context.Context, s *session) error {
	roles, err := s.roles(ctx)
	if err != nil {
		return err
	}
	return showList(s.output, roles, "", roleHeader, roleRow)
}

const roleHeader = "NAME PERMISSIONS NAMES BUILT_IN DESCRIPTION"

func roleRow(r admin.Role) []string {
	return []string{r.Name, strings.Join(r.Encode().Permissions, ","), patterns(r.Patterns), yes(r.BuiltIn), brief(r.Description)}
}

func patterns(list []string) string { return cmp.Or(strings.Join(list, ","), "*") }

func (c *roleDeclare) Run(ctx context.Context, s *session) error {
	if strings.Join(c.Pattern, "") == "" {
		return invalid("--pattern is empty; write '*' for every name")
	}
	patch := admin.RolePatch{Name: c.Name, Description: c.Description, Permissions: c.Permission, Patterns: c.Pattern}
	reply, err := s.admin.DeclareRole(ctx, patch.Encode(s.token))
	if err != nil {
		return refusal(err)
	}
	role := admin.DecodeRole(reply)
	return show(s.output, role, func(p *page) { p.table(roleHeader, [][]string{roleRow(role)}) })
}

func (c *roleDelete) Run(ctx context.Context, s *session) error {
	_, err := s.admin.DeleteRole(ctx, s.named(c.Name))
	return s.deleted("role", c.Name, err)
}
