package app

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"
	"unicode/utf8"
)

const (
	maxRequest = 2 << 20
	timeout    = 30 * time.Second
)

// Serve answers requests at addr until ctx ends, and then finishes those under way.
func Serve(ctx context.Context, addr string, handler http.Handler) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	slog.Info("listening", "url", "http://"+listener.Addr().String())
	// The protection keeps a web page that the user has open from posting here.
	server := &http.Server{Handler: http.NewCrossOriginProtection().Handler(handler), ReadTimeout: timeout}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	return server.Shutdown(ctx)
}

type refusal struct {
	error
	status int
}

// Refuse returns an error whose status and text the caller is shown.
func Refuse(status int, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), status}
}

// JSON serves what handle returns, with the given status unless it is an error.
func JSON[Reply any](status int, handle func(*http.Request) (Reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxRequest)
		reply, err := handle(r)
		if err == nil {
			write(w, status, reply)
			return
		}
		refused, ok := errors.AsType[refusal](err)
		if !ok {
			slog.Error("a request failed", "route", r.Pattern, "error", err)
			refused = refusal{errors.New("internal error; the log has the cause"), http.StatusInternalServerError}
		}
		write(w, refused.status, map[string]string{"error": refused.Error()})
	}
}

func write[Reply any](w http.ResponseWriter, status int, reply Reply) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply) // the caller may have left
}

// Read decodes a request's JSON body. An unknown field is an error.
func Read[Body any](r *http.Request) (body Body, err error) {
	text, err := io.ReadAll(r.Body)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return body, Refuse(http.StatusRequestEntityTooLarge, "the request is larger than %d bytes", maxRequest)
	} else if err != nil {
		return body, Refuse(http.StatusBadRequest, "the request is cut short")
	}
	if !utf8.Valid(text) { // the decoder would put U+FFFD in its place
		return body, Refuse(http.StatusBadRequest, "the request must be UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&body); err != nil {
		return body, Refuse(http.StatusBadRequest, "the request is not the expected JSON: %v", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return body, Refuse(http.StatusBadRequest, "the request must hold one JSON object and nothing more")
	}
	return body, nil
}
