// Package console is the web console. Each area, such as queues or jobs, is a small type that has its routes and
// handlers in NAME.go, and its templates in NAME.templ. All areas share the type request.
package console

//go:generate go tool templ generate -include-version=false -log-level=warn

import (
	"net/http"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-cms/internal/intake"
	"github.com/reliable-message/rmq/rmq-cms/internal/locale"
)

// Mux is where routes are added.
type Mux interface {
	HandleFunc(pattern string, handler func(http.ResponseWriter, *http.Request))
}

// console adds routes, with the checks that come before each handler.
type console struct {
	mux     Mux
	service *backend.Client
	budget  *intake.Budget
	catalog *locale.Catalog
	origins *http.CrossOriginProtection
	assets  *assets
}

// Mount adds the console to mux.
func Mount(mux Mux, service *backend.Client, budget *intake.Budget, guide Guide) error {
	catalog, err := locale.Load()
	if err != nil {
		return err
	}
	assets, err := loadAssets()
	if err != nil {
		return err
	}
	c := &console{mux: mux, service: service, budget: budget, catalog: catalog, origins: http.NewCrossOriginProtection(), assets: assets}
	mux.HandleFunc("GET /assets/{file}", assets.serve)
	c.private("/", func(r *request) error { return spec.NotFound.Errorf("%s", r.T("error.no_page")) })
	sessionArea{service, catalog}.mount(c)
	overviewArea{service}.mount(c)
	searchArea{service}.mount(c)
	messageArea{service}.mount(c)
	deadArea{service}.mount(c)
	jobArea{service}.mount(c)
	reconcileArea{service}.mount(c)
	outboxArea{service}.mount(c)
	queueArea{service, guide}.mount(c)
	topicArea{service}.mount(c)
	subscriptionArea{service}.mount(c)
	producerArea{service}.mount(c)
	userArea{service}.mount(c)
	roleArea{service}.mount(c)
	tokenArea{service}.mount(c)
	auditArea{service}.mount(c)
	c.public("GET /reference", func(r *request) error { return r.render(referencePage(r, guide.API)) })
	return nil
}

// public adds a route that needs no session, and so takes only a tiny form.
func (c *console) public(pattern string, next handler) {
	c.route(pattern, c.withForm(intake.Tiny, next))
}

// private adds a route for those who are signed in. Nobody else's form is read.
func (c *console) private(pattern string, next handler) { c.upload(pattern, intake.Small, next) }

// upload is private, for a form of another size.
func (c *console) upload(pattern string, limit int, next handler) {
	c.route(pattern, withSession(c.service, c.withForm(limit, withProof(next))))
}

// route adds a route to which no other site may post.
func (c *console) route(pattern string, next handler) {
	c.mux.HandleFunc(pattern, func(w http.ResponseWriter, incoming *http.Request) {
		r := c.newRequest(w, incoming)
		if c.origins.Check(incoming) != nil {
			r.fail(spec.Forbidden.Errorf("%s", r.T("error.forged")))
		} else if err := next(r); err != nil {
			r.fail(err)
		}
	})
}

// withForm reads what was posted, or else checks the query, and goes on.
func (c *console) withForm(limit int, next handler) handler {
	return func(r *request) error {
		if !r.posted() {
			if err := intake.CheckQuery(r.http); err != nil {
				return err
			}
			r.form.keepExactTimes()
			return next(r)
		}
		body, release, err := c.budget.Read(r.w, r.http, limit)
		defer release()
		if err != nil {
			return err
		}
		if r.form.Values, err = parseForm(r.http.Header.Get("Content-Type"), body); err != nil {
			return spec.Invalid.Errorf("%s", r.T("error.unreadable"))
		}
		r.form.keepExactTimes()
		return next(r)
	}
}
