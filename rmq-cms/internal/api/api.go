// Package api is the JSON API. Each route is one call to the service, made with the caller's bearer token.
package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-cms/internal/intake"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

const prefix = "/api/v1"

// api registers the routes with huma, and is huma's adapter to the mux.
type api struct {
	humago.Mux
	huma     huma.API
	service  *backend.Client
	budget   *intake.Budget
	accepted acceptedTokens
}

// call is one request, after the checks that all routes share.
type call struct {
	token   string
	request *http.Request
	body    []byte
}

type callKey struct{}

// Mount adds the API and its description to mux, and returns that description.
func Mount(mux humago.Mux, service *backend.Client, budget *intake.Budget) (*huma.OpenAPI, error) {
	a := &api{Mux: mux, service: service, budget: budget}
	a.huma = huma.NewAPI(config(), a)
	a.mountSending()
	a.mountConsuming()
	a.mountMessages()
	a.mountJobs()
	a.mountReconcile()
	a.mountOutboxes()
	a.mountCatalog()
	a.mountAccess()

	schemas := a.schemas().Map()
	delete(schemas, "ErrorModel") // asProblem replaces huma's errors.
	delete(schemas, "ErrorDetail")
	description, err := json.Marshal(a.huma.OpenAPI())
	if err != nil {
		return nil, fmt.Errorf("describe the API: %w", err)
	}
	mux.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(description)
	})
	mux.HandleFunc("/api/", func(w http.ResponseWriter, r *http.Request) {
		a.refuse(r.Context(), w, spec.NotFound.Errorf("no route has this method and path; /reference lists them"))
	})
	return a.huma.OpenAPI(), nil
}

func config() huma.Config {
	c := huma.DefaultConfig("RMQ", "1")
	c.Info.Description = "Produce, consume and manage reliable messages. A call that names a message id is safe to repeat."
	c.OpenAPIPath, c.DocsPath, c.SchemasPath, c.CreateHooks = "", "", "", nil
	c.RejectUnknownQueryParameters = true // A misspelt filter must not select everything.
	c.Transformers = []huma.Transformer{asProblem}
	c.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	c.Security = []map[string][]string{{"token": {}}}
	c.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[spec.Duration](), reflect.TypeFor[durationText]())
	return c
}

func (a *api) schemas() huma.Registry { return a.huma.OpenAPI().Components.Schemas }

// Handle implements huma.Adapter.
func (a *api) Handle(op *huma.Operation, next func(huma.Context)) {
	serve := func(w http.ResponseWriter, r *http.Request) {
		token, limit := "", intake.Tiny
		if public := op.Security != nil; !public {
			var err error
			if token, err = a.authenticate(r.Context(), r); err != nil {
				a.refuse(r.Context(), w, err)
				return
			}
			limit = int(op.MaxBodyBytes)
		}
		body, release, err := a.budget.Read(w, r, limit)
		defer release()
		body = bytes.TrimPrefix(body, []byte("\uFEFF")) // Editors on Windows save JSON with a byte-order mark.
		if err == nil && !takesFile(op) {
			err = checkText(body)
		}
		if err = cmp.Or(err, intake.CheckQuery(r), checkParameters(r.URL.Query())); err != nil {
			a.refuse(r.Context(), w, err)
			return
		}
		r = r.WithContext(context.WithValue(r.Context(), callKey{}, call{token: token, request: r, body: body}))
		if r.Body = io.NopCloser(bytes.NewReader(body)); takesFile(op) {
			r.Body = http.NoBody
		}
		// Every other body is JSON, whatever curl calls it. No cookie counts here, so a form on another site gains nothing.
		r.Header.Set("Content-Type", "application/json")
		next(humago.NewContext(op, r, w))
	}
	pattern := op.Method + " " + op.Path
	a.HandleFunc(pattern, serve)
	// A wildcard of http.ServeMux matches any segment but an escaped slash alone, which is a valid id.
	if slash := strings.Replace(pattern, "/messages/{id}", "/messages/%2F", 1); slash != pattern {
		a.HandleFunc(slash, func(w http.ResponseWriter, r *http.Request) {
			r.SetPathValue("id", "/")
			serve(w, r)
		})
	}
}

// operation describes a route, given as "METHOD /path". Its group is the path's first word.
func (a *api) operation(route, id, summary string) huma.Operation {
	method, path, _ := strings.Cut(route, " ")
	group, _, _ := strings.Cut(path[1:], "/")
	return huma.Operation{
		Method: method, Path: prefix + path, OperationID: id, Summary: summary, Tags: []string{group},
		MaxBodyBytes: intake.Small,
		Responses: map[string]*huma.Response{
			"4XX": {Description: "Refused. Repeating it unchanged will not help.", Content: content[problem](a, problemType)},
			"5XX": {Description: "Failed. UNAVAILABLE is worth a retry.", Content: content[problem](a, problemType)},
		},
	}
}

func content[T any](a *api, mediaType string) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{mediaType: {Schema: a.schemas().Schema(reflect.TypeFor[T](), true, "")}}
}

type reply[T any] struct{ Body T }

// route registers a route as a call to the service and a conversion of its answer.
func route[In, Answer, Out any](a *api, op huma.Operation, convert func(Answer) Out, ask func(context.Context, call, *In) (Answer, error)) {
	huma.Register(a.huma, op, func(ctx context.Context, in *In) (*reply[Out], error) {
		answer, err := ask(ctx, callOf(ctx), in)
		if err != nil {
			return nil, a.problem(ctx, err)
		}
		return &reply[Out]{convert(answer)}, nil
	})
}

// list is route for a page of a list, given the converter of its items.
func list[In, Item, Out any, Answer admin.PageReply[Item]](a *api, op huma.Operation, convert func(Item) Out, ask func(context.Context, call, *In) (Answer, error)) {
	route(a, op, func(page Answer) admin.Page[Out] { return admin.DecodePage(page, convert) }, ask)
}

// command is route for a call whose success has nothing to tell: 204.
func command[In, Answer any](a *api, op huma.Operation, ask func(context.Context, call, *In) (Answer, error)) {
	huma.Register(a.huma, op, func(ctx context.Context, in *In) (*struct{}, error) {
		if _, err := ask(ctx, callOf(ctx), in); err != nil {
			return nil, a.problem(ctx, err)
		}
		return &struct{}{}, nil
	})
}

func callOf(ctx context.Context) call {
	c, _ := ctx.Value(callKey{}).(call)
	return c
}

// orZero gives an optional body that was left out its defaults.
func orZero[T any](body *T) *T { return cmp.Or(body, new(T)) }

// ByID is the input, or a part of the input, of a route about one message, job or outbox.
type ByID struct {
	ID string `path:"id" doc:"Percent-encoded."`
}

// ByName is the input, or a part of the input, of a route about one named thing.
type ByName struct {
	Name string `path:"name"`
}

// Paging selects one page of a list.
type Paging struct {
	Cursor string `query:"cursor" doc:"The next_cursor of the previous page."`
	Limit  int32  `query:"limit" minimum:"0" maximum:"1000" doc:"The default is 50."`
}

// durationText describes spec.Duration, so that a bad one is refused with its field's name.
type durationText string

func (durationText) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{
		Type: huma.TypeString, Examples: []any{"90s"},
		Pattern:            `^(0|([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d|w))+)$`,
		PatternDescription: spec.DurationForm,
	}
}
