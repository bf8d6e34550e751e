package rmq

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/shared/signing"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// ServeHTTP answers the service's check-backs. It says yes or no only when the database has decided,
// and only about this producer's messages from this database or with a marker in it. Every other answer counts as unknown,
// and is asked again.
func (b *BarrierCore) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		answerUnknown(w, http.StatusMethodNotAllowed, "a check-back is a POST")
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, spec.MaxBody))
	if err != nil {
		answerUnknown(w, http.StatusBadRequest, "the body is cut short or too large")
		return
	}
	if !slices.ContainsFunc(b.secrets, func(secret string) bool { return signing.Verify(secret, r.Header, body) == nil }) {
		answerUnknown(w, http.StatusUnauthorized, "the signature is missing, wrong or more than five minutes old")
		return
	}
	id, err := signing.MessageID(r.Header)
	if err != nil || spec.ValidateID(id) != nil {
		answerUnknown(w, http.StatusBadRequest, "the message id is not valid")
		return
	}
	if r.Header.Get(spec.HeaderProducer) != b.markers.owner {
		answerUnknown(w, http.StatusMisdirectedRequest, "the message belongs to another producer")
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), b.checkTimeout)
	defer cancel()
	var committed bool
	if b.tags.isForeign(id) { // a database that has moved still has its markers
		err = b.markers.renew(ctx, id)
	}
	if err == nil {
		committed, err = b.decide(ctx, id)
	}
	switch {
	case errors.Is(err, sql.ErrNoRows) && b.tags.isForeign(id):
		b.markers.client.log.Error("rmq: a check-back is about another database's message; give each database its own producer name",
			"producer", b.markers.owner, "id", id)
		answerUnknown(w, http.StatusMisdirectedRequest, "the message was sent from another database under the same producer name")
	case err != nil:
		b.markers.client.log.Warn("rmq: a check-back found no outcome yet", "id", id, "error", err)
		answerUnknown(w, http.StatusServiceUnavailable, "the transaction is still open, or the database is unavailable")
	case committed:
		answer(w, http.StatusOK, `{"code":0,"data":1}`)
	default:
		answer(w, http.StatusOK, `{"code":0,"data":0}`)
	}
}

func answerUnknown(w http.ResponseWriter, status int, why string) {
	answer(w, status, fmt.Sprintf(`{"code":1,"msg":%q}`, why))
}

func answer(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body) // the service asks again if it does not hear
}
