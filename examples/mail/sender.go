package main

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	netmail "net/mail"
	"os"
	"strconv"

	"github.com/wneessen/go-mail"

	rmq "github.com/reliable-message/rmq/rmq-api"
)

// sender is the consumer.
type sender struct {
	db   *sql.DB
	smtp *mail.Client
	from *netmail.Address
}

func newSender(db *sql.DB, addr, from string) (s *sender, err error) {
	s = &sender{db: db}
	if s.from, err = netmail.ParseAddress(from); err != nil {
		return nil, fmt.Errorf("-from: %w", err)
	}
	host, portText, err := net.SplitHostPort(addr)
	port, portErr := strconv.Atoi(portText)
	if err := cmp.Or(err, portErr); err != nil {
		return nil, fmt.Errorf("-smtp must be HOST:PORT: %w", err)
	}
	options := []mail.Option{mail.WithPort(port)}
	if host == "localhost" || net.ParseIP(host).IsLoopback() { // any other server must offer STARTTLS
		options = append(options, mail.WithTLSPolicy(mail.NoTLS))
	}
	if user := os.Getenv("SMTP_USER"); user != "" {
		options = append(options, mail.WithSMTPAuth(mail.SMTPAuthPlain), mail.WithUsername(user), mail.WithPassword(os.Getenv("SMTP_PASSWORD")))
	}
	s.smtp, err = mail.NewClient(host, options...)
	return s, err
}

// handle has no inbox, because no transaction can take a mail back. It skips a mail that is marked
// as sent, so a duplicate needs a crash between the mail server's yes and that mark.
func (s *sender) handle(ctx context.Context, d *rmq.Delivery) error {
	var isSent bool
	err := s.db.QueryRowContext(ctx, "SELECT sent FROM mails WHERE id = ?", d.ID).Scan(&isSent)
	if errors.Is(err, sql.ErrNoRows) {
		return rmq.Permanent(errors.New("this message did not come from POST /send"))
	} else if err != nil || isSent {
		return err
	}
	if err := s.send(ctx, d); err != nil {
		_, dbErr := s.db.ExecContext(ctx, "UPDATE mails SET last_error = ? WHERE id = ? AND sent = 0", err.Error(), d.ID)
		return errors.Join(err, dbErr)
	}
	_, err = s.db.ExecContext(context.WithoutCancel(ctx), "UPDATE mails SET sent = 1, last_error = '' WHERE id = ?", d.ID)
	return err
}

func (s *sender) send(ctx context.Context, d *rmq.Delivery) error {
	var l letter
	if err := json.Unmarshal(d.Body, &l); err != nil {
		return rmq.Permanent(err)
	}
	msg, err := l.compose(d.ID, s.from)
	if err != nil {
		return rmq.Permanent(err)
	}
	// An error after the server has taken the mail, as in saying goodbye, must not send it again.
	if err := s.smtp.DialAndSendWithContext(ctx, msg); !msg.IsDelivered() {
		return err
	}
	return nil
}
