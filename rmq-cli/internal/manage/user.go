package manage

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"strings"

	"github.com/reliable-message/rmq/rmq-cli/internal/serve"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-runtime/settings"
	service "github.com/reliable-message/rmq/rmq-service"
)

type userCommands struct {
	Remote     `embed:""`
	List       userList       `cmd:"" help:"List the users."`
	Create     userCreate     `cmd:"" help:"Create a user."`
	Update     userUpdate     `cmd:"" help:"Change a user's roles, or disable or enable the user."`
	Password   userPassword   `cmd:"" help:"Give a user a new password, and end the user's sessions."`
	Delete     userDelete     `cmd:"" help:"Delete a user."`
	ResetAdmin userResetAdmin `cmd:"" help:"Get back in with the database alone: make a user an admin with a new password."`
}

// passwordFlags take no password on the command line, where other users of the machine could read it.
type passwordFlags struct {
	PasswordFile string `nonempty:"" placeholder:"FILE" help:"A file with the password. Without it, one is generated and shown once."`
}

// password returns the password to set, and the same again if it is generated and must be shown.
func (f passwordFlags) password() (password, generated string, err error) {
	given, err := readSecret("password-file", f.PasswordFile)
	if given == nil {
		generated = rand.Text()
	}
	return *cmp.Or(given, &generated), generated, err
}

type (
	userList   struct{}
	userDelete struct {
		Name string `arg:""`
	}
	userCreate struct {
		Name     string        `arg:""`
		Role     []string      `required:"" help:"The user's roles; see rmq role list."`
		Password passwordFlags `embed:""`
	}
	userUpdate struct {
		Name    string   `arg:""`
		Role    []string `help:"Replace the user's roles."`
		Disable bool     `xor:"able" help:"Refuse logins and end the user's sessions."`
		Enable  bool     `xor:"able" help:"Allow logins again."`
	}
	userPassword struct {
		Name     string        `arg:""`
		Password passwordFlags `embed:""`
	}
	userResetAdmin struct {
		Name     string          `arg:"" default:"admin" help:"The user, who is created if need be (default ${default})."`
		DB       settings.Secret `group:"Connection" placeholder:"URL" help:"The service's database. The default is the SQLite one in the data folder."`
		Password passwordFlags   `embed:""`
	}
)

func (userList) Run(ctx context.Context, s *session) error {
	users, _, err := collect("", 0, admin.DecodeUser, func(cursor string, _ int32) (*adminpb.UserPage, error) {
		return s.admin.ListUsers(ctx, s.page(cursor))
	})
	if err != nil {
		return err
	}
	return showList(s.output, users, "", userHeader, userRow)
}

const userHeader = "NAME ROLES DISABLED CREATED LAST_LOGIN"

func userRow(u admin.User) []string {
	return []string{u.Name, strings.Join(u.Roles, ","), yes(u.Disabled), when(u.CreatedAt), when(u.LastLoginAt)}
}

func (c *userCreate) Run(ctx context.Context, s *session) error {
	password, generated, err := c.Password.password()
	if err != nil {
		return err
	}
	reply, err := s.admin.CreateUser(ctx, &adminpb.UserRequest{Token: s.token, Name: c.Name, Roles: c.Role, Password: &password})
	return s.showUser(reply, generated, err)
}

func (c *userUpdate) Run(ctx context.Context, s *session) error {
	request := &adminpb.UserRequest{Token: s.token, Name: c.Name, Roles: c.Role}
	if c.Disable || c.Enable {
		request.Disabled = &c.Disable
	}
	reply, err := s.admin.UpdateUser(ctx, request)
	return s.showUser(reply, "", err)
}

func (c *userPassword) Run(ctx context.Context, s *session) error {
	password, generated, err := c.Password.password()
	if err != nil {
		return err
	}
	reply, err := s.admin.UpdateUser(ctx, &adminpb.UserRequest{Token: s.token, Name: c.Name, Password: &password})
	return s.showUser(reply, generated, err)
}

func (c *userDelete) Run(ctx context.Context, s *session) error {
	_, err := s.admin.DeleteUser(ctx, s.named(c.Name))
	return s.deleted("user", c.Name, err)
}

func (c *userResetAdmin) Run(ctx context.Context, parent *userCommands) error {
	password, generated, err := c.Password.password()
	if err != nil {
		return err
	}
	db := string(c.DB)
	if db == "" {
		if _, err := os.Stat(serve.DatabasePath(parent.Data)); err != nil { // opening would create it
			return invalid("name the service's database with --db, or the data folder of rmq serve with --data: %v", err)
		}
		db = serve.DatabaseURL(parent.Data)
	}
	if _, err := service.ResetAdmin(ctx, db, c.Name, password); err != nil {
		return err
	}
	type reset struct {
		Name     string `json:"name"`
		Password string `json:"password,omitempty"`
	}
	return show(parent.output(), reset{c.Name, generated}, func(p *page) {
		p.line("%s is now an enabled admin with a new password.", c.Name)
		p.secret("Password", generated)
	})
}

func (s *session) showUser(reply *adminpb.User, generated string, err error) error {
	if err != nil {
		return refusal(err)
	}
	user := struct {
		admin.User
		Password string `json:"password,omitempty"`
	}{admin.DecodeUser(reply), generated}
	return show(s.output, user, func(p *page) {
		p.table(userHeader, [][]string{userRow(user.User)})
		p.secret("Password", generated)
	})
}

func (p *page) secret(label, secret string) {
	if secret != "" {
		p.line("")
		p.line("%s, shown only this once: %s", label, secret)
	}
}
