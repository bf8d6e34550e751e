package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/validation"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
)

const problemType = "application/problem+json"

// problem is an error as RFC 9457 writes it, with RMQ's code and field.
type problem struct {
	Type   string    `json:"type"`
	Title  string    `json:"title"`
	Status int       `json:"status"`
	Detail string    `json:"detail"`
	Code   spec.Code `json:"code" enum:"INVALID,UNAUTHENTICATED,FORBIDDEN,NOT_FOUND,CONFLICT,TOO_LARGE,UNAVAILABLE,INTERNAL"`
	Field  string    `json:"field,omitempty" doc:"The field at fault, such as check.url."`
}

func (p *problem) Error() string             { return p.Detail }
func (p *problem) GetStatus() int            { return p.Status }
func (p *problem) ContentType(string) string { return problemType }

func (p *problem) GetHeaders() http.Header {
	switch p.Status {
	case http.StatusUnauthorized:
		return http.Header{"Www-Authenticate": {"Bearer"}}
	case http.StatusServiceUnavailable:
		return http.Header{"Retry-After": {"1"}}
	}
	return nil
}

func newProblem(status int, e *spec.Error) *problem {
	return &problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: e.Message, Code: e.Code, Field: e.Field}
}

func (a *api) problem(ctx context.Context, err error) *problem {
	e := a.service.Explain(ctx, err)
	return newProblem(backend.Status(e), e)
}

// refuse answers with a problem outside huma.
func (a *api) refuse(ctx context.Context, w http.ResponseWriter, err error) {
	p := a.problem(ctx, err)
	for name, values := range p.GetHeaders() {
		w.Header()[name] = values
	}
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // The caller has left.
}

// asProblem rewrites huma's own errors. They quote the value at fault, which can be a secret or a whole body.
func asProblem(_ huma.Context, _ string, body any) (any, error) {
	model, ok := body.(*huma.ErrorModel)
	if !ok {
		return body, nil
	}
	e := &spec.Error{Code: spec.Invalid, Message: model.Detail}
	if len(model.Errors) > 0 {
		first := model.Errors[0]
		_, e.Field, _ = strings.Cut(first.Location, ".") // Drops "body", "query" or "path".
		e.Message = first.Message
		var missing string
		if _, err := fmt.Sscanf(first.Message, validation.MsgExpectedRequiredProperty, &missing); err == nil {
			e.Field, e.Message = strings.TrimPrefix(e.Field+"."+missing, "."), "is required"
		}
		if e.Field = fmt.Sprintf("%.200s", e.Field); e.Field != "" {
			e.Message = e.Field + ": " + e.Message
		}
	}
	return newProblem(model.Status, e), nil
}
