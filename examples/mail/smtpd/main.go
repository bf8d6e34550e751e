// Command smtpd is a local mail server to try the mail example with. It writes each mail to a file.
// It always refuses nobody@ any domain, and refuses busy@ any domain every other time.
package main

import (
	"context"
	"flag"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/reliable-message/rmq/examples/internal/app"
)

var (
	addr = flag.String("addr", "127.0.0.1:2525", "where to serve SMTP")
	dir  = flag.String("dir", "mailbox", "the folder for the mails")
)

func main() {
	flag.Parse()
	app.Main(run)
}

func run(ctx context.Context) error {
	if err := os.MkdirAll(*dir, 0o700); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		return err
	}
	box := &mailbox{log: slog.New(slog.NewTextHandler(os.Stderr, nil)), user: os.Getenv("SMTP_USER"), password: os.Getenv("SMTP_PASSWORD")}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) {
		return &session{mailbox: box, signedIn: box.user == ""}, nil
	}))
	server.ReadTimeout, server.MaxMessageBytes = time.Minute, 10<<20
	server.AllowInsecureAuth, server.EnableSMTPUTF8 = true, true
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	box.log.Info("listening", "addr", listener.Addr())
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

type mailbox struct {
	log *slog.Logger
	// If user is set, a sender must sign in.
	user, password string
	busyCalls      atomic.Int64
}

type session struct {
	*mailbox
	signedIn   bool
	recipients []string
}

func (s *session) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		if s.signedIn = user == s.user && password == s.password; !s.signedIn {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (s *session) Mail(string, *smtp.MailOptions) error {
	if !s.signedIn {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) (err error) {
	switch {
	case strings.HasPrefix(to, "nobody@"):
		err = &smtp.SMTPError{Code: 550, Message: "no such mailbox"}
	case strings.HasPrefix(to, "busy@") && s.busyCalls.Add(1)%2 == 1:
		err = &smtp.SMTPError{Code: 451, Message: "try again later"}
	default:
		s.recipients = append(s.recipients, to)
		return nil
	}
	s.log.Info("refused", "to", to)
	return err
}

func (s *session) Data(text io.Reader) error {
	file, err := os.CreateTemp(*dir, "*.eml")
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.Copy(file, text); err != nil {
		return err
	}
	s.log.Info("accepted", "to", strings.Join(s.recipients, ","), "file", file.Name())
	return nil
}

func (s *session) Reset()        { s.recipients = nil }
func (s *session) Logout() error { return nil }
