package console

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/a-h/templ"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// request is what all areas share: one HTTP request, who makes it, and the ways to answer it.
type request struct {
	*display
	session
	console *console
	w       http.ResponseWriter
	http    *http.Request
	cookies cookies

	// form is what was posted, or else the query.
	form *form
	// name is that of the queue, topic, producer, user, role or token in the path.
	name  string
	flash flash
	// readOnly, if set, says why the viewer cannot save this page's form.
	readOnly string
	// once is set on a page that cannot be shown again, because it has a new secret.
	once bool
}

// handler answers one request. An error becomes a page of its own.
type handler func(*request) error

// showing returns the handler that only renders a page.
func showing(page templ.Component) handler {
	return func(r *request) error { return r.render(page) }
}

func (c *console) newRequest(w http.ResponseWriter, r *http.Request) *request {
	jar := cookies{w, r}
	d := newDisplay(c.catalog, jar, r.Header.Get("Accept-Language"))
	return &request{
		display: d, console: c, w: w, http: r, cookies: jar,
		form: &form{Values: r.URL.Query(), display: d}, name: r.PathValue("name"),
	}
}

// explain returns what the viewer may see of an error, in the viewer's language.
func (r *request) explain(err error) *spec.Error {
	e := *r.console.service.Explain(r.ctx(), err)
	e.Message = r.Sentence(strings.TrimPrefix(e.Message, when(e.Field != "", e.Field+" ")))
	return &e
}

// lacks is the error for a page that needs a permission.
func (r *request) lacks(p spec.Permission) error {
	return spec.Forbidden.Errorf("%s", r.T("error.needs", "Permission", r.word("permission.", string(p))))
}

func (r *request) ctx() context.Context { return r.http.Context() }

func (r *request) posted() bool {
	return r.http.Method != http.MethodGet && r.http.Method != http.MethodHead
}

// refreshing reports whether the script asks, to update the live parts of a page that is open.
func (r *request) refreshing() bool { return r.http.Header.Get("X-Refresh") != "" }

// render answers with a page. A form that was refused gives it the status of its error.
func (r *request) render(page templ.Component) error {
	status := http.StatusOK
	if r.form.fault != nil {
		status = backend.Status(r.form.fault)
	}
	if !r.refreshing() {
		r.flash = r.cookies.takeFlash()
	}
	templ.Handler(page, templ.WithStatus(status)).ServeHTTP(r.w, r.http)
	return nil
}

func (r *request) redirect(to string) error {
	http.Redirect(r.w, r.http, localPath(to), http.StatusSeeOther) //nolint:gosec // localPath keeps it on this site
	return nil
}

// fail answers with an error's page, or with the way to sign in.
func (r *request) fail(err error) {
	r.form.fault = r.explain(err)
	if r.form.fault.Code == spec.Unauthenticated {
		_ = r.redirect(link("/login", "next", strings.TrimSuffix(r.back(), "/")))
		return
	}
	_ = r.render(errorPage(r))
}

// refuse shows a form again, with what was typed and why it was not saved.
func (r *request) refuse(err error, show handler) error {
	if r.form.fault = r.explain(err); r.form.fault.Code == spec.Unauthenticated {
		return err
	}
	return show(r)
}

// done goes on to a page, and tells there what was done.
func (r *request) done(to, text string) error {
	r.cookies.leaveFlash(flash{Text: text})
	return r.redirect(to)
}

// acted ends the action of a button. If the action no longer applies, the page that had the button says why.
func (r *request) acted(err error, to, text string) error {
	if err == nil {
		return r.done(to, text)
	}
	e := r.explain(err)
	if e.Code != spec.Conflict && e.Code != spec.Invalid {
		return err
	}
	return r.declined(r.faultText(e))
}

// declined goes back to the page that had the button, and tells there why it did nothing.
func (r *request) declined(text string) error {
	r.cookies.leaveFlash(flash{Text: text, Failed: true})
	return r.redirect(r.back())
}

// named asks about the thing that the path names.
func (r *request) named() *rmqpb.NameRequest {
	return &rmqpb.NameRequest{Token: r.token, Name: r.name}
}

func (r *request) paging() *adminpb.PageRequest {
	return &adminpb.PageRequest{Token: r.token, Cursor: r.form.Get("cursor"), Search: r.form.pasted("search")}
}

// back is the page that the viewer is on: this one, or the one whose form was posted.
func (r *request) back() string {
	if !r.posted() {
		return localPath(r.http.URL.RequestURI())
	}
	if from, err := url.Parse(r.http.Referer()); err == nil && from.Host == r.http.Host && !r.form.Has("back") { // The form was not read.
		return localPath(from.RequestURI())
	}
	return localPath(r.form.Get("back"))
}

// here returns this page's address with some parameters changed, on its first page unless they name a cursor.
func (r *request) here(pairs ...string) string {
	query := r.http.URL.Query()
	query.Del("cursor")
	return withQuery(r.http.URL.EscapedPath(), query, pairs)
}
