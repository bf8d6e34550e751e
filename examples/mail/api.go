package main

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/reliable-message/rmq/examples/internal/app"
	rmq "github.com/reliable-message/rmq/rmq-api"
)

// A mail's statuses.
const (
	pending = "pending"
	sent    = "sent"
	failed  = "failed"
)

// askTimeout bounds the wait for RMQ's word on a mail.
const askTimeout = 5 * time.Second

type report struct {
	ID        string `json:"id"`
	Recipient string `json:"recipient"`
	Title     string `json:"title"`
	Status    string `json:"status"`
	Error     string `json:"error,omitempty"`
}

type api struct {
	db     *sql.DB
	client *rmq.Client
	outbox *rmq.Outbox
	queue  string
}

// send makes no network call, so it accepts mails while RMQ, the broker or the mail server is down.
func (a *api) send(r *http.Request) (report, error) {
	l, err := app.Read[letter](r)
	if err != nil {
		return report{}, err
	}
	l.Recipient, l.Title = strings.TrimSpace(l.Recipient), strings.TrimSpace(l.Title)
	if err := l.validate(); err != nil {
		return report{}, app.Refuse(http.StatusBadRequest, "%w", err)
	}
	body, err := json.Marshal(l)
	if err != nil {
		return report{}, err
	}
	m := report{Recipient: l.Recipient, Title: l.Title, Status: pending}
	err = a.outbox.Transact(r.Context(), func(tx *rmq.Tx) (err error) {
		if m.ID, err = tx.Send(r.Context(), rmq.Message{Queue: a.queue, Body: body}); err != nil {
			return err
		}
		_, err = tx.ExecContext(r.Context(), "INSERT INTO mails (id, recipient, title) VALUES (?, ?, ?)", m.ID, m.Recipient, m.Title)
		return err
	})
	return m, err
}

// get asks RMQ about a mail that is not sent yet, because the sender never sees one that the broker refuses.
func (a *api) get(r *http.Request) (report, error) {
	m := report{ID: r.PathValue("id")}
	var isSent, inOutbox bool
	var parked string
	err := a.db.QueryRowContext(r.Context(), `
		SELECT m.recipient, m.title, m.sent, m.last_error, o.id IS NOT NULL, COALESCE(o.reason, '')
		FROM mails m LEFT JOIN rmq_outbox o ON o.id = m.id WHERE m.id = ?`, m.ID).
		Scan(&m.Recipient, &m.Title, &isSent, &m.Error, &inOutbox, &parked)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return m, app.Refuse(http.StatusNotFound, "there is no such mail")
	case err != nil:
		return m, err
	case isSent:
		m.Status = sent
	case parked != "":
		m.Status, m.Error = failed, parked
	case inOutbox:
		m.Status = pending
	default:
		return a.ask(r.Context(), m)
	}
	return m, nil
}

func (a *api) ask(ctx context.Context, m report) (report, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	states, err := a.client.States(ctx, m.ID)
	if err != nil {
		slog.Warn("RMQ did not answer", "error", err)
		return m, app.Refuse(http.StatusServiceUnavailable, "the mail is stored, but its status is not known right now")
	}
	switch states[m.ID] {
	case rmq.Ready, rmq.Sent: // to RMQ, sent means that the consumer has not answered yet
		m.Status = pending
	case rmq.Done:
		m.Status, m.Error = sent, ""
	default: // dead, or discarded by an operator and perhaps purged since
		m.Status, m.Error = failed, cmp.Or(m.Error, "it never reached the mail server; RMQ's console has the reason")
	}
	return m, nil
}
