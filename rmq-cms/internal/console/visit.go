package console

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"
	_ "time/tzdata" // Viewers' zones must resolve in an image that has no zone files.

	"github.com/a-h/templ"
	"github.com/cloudwego/kitex/client/callopt"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-cms/internal/intake"
	"github.com/reliable-message/rmq/rmq-cms/internal/locale"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// visit is one request, and who makes it. Handlers and templates are its methods.
type visit struct {
	*console
	locale.Language
	w http.ResponseWriter
	r *http.Request

	// form is what was posted, or else the query.
	form form
	// name is that of the queue, topic, producer, user, role or token in the path.
	name string
	// token is the session's, and me its owner. Both are empty on a public page.
	token string
	me    admin.Identity

	zone  *time.Location
	theme string
	now   time.Time
	flash flash
}

func (c *console) newVisit(w http.ResponseWriter, r *http.Request) *visit {
	v := &visit{console: c, w: w, r: r, name: r.PathValue("name"), zone: time.UTC, now: time.Now()}
	v.form.Values = r.URL.Query()
	v.Language = c.catalog.Pick(v.cookie(languageCookie), r.Header.Get("Accept-Language"))
	if zone, err := time.LoadLocation(v.cookie(zoneCookie)); err == nil {
		v.zone = zone
	}
	if theme := v.cookie(themeCookie); theme == "light" || theme == "dark" {
		v.theme = theme
	}
	return v
}

func (v *visit) ctx() context.Context { return v.r.Context() }

func (v *visit) posted() bool { return v.r.Method != http.MethodGet && v.r.Method != http.MethodHead }

// refreshing reports whether the script asks, to update the live parts of a page that is open.
func (v *visit) refreshing() bool { return v.r.Header.Get("X-Refresh") != "" }

// withForm reads what was posted, or else checks the query, and goes on.
func (v *visit) withForm(limit int, next handler) error {
	if !v.posted() {
		if err := intake.CheckQuery(v.r); err != nil {
			return err
		}
		return next(v)
	}
	body, release, err := v.budget.Read(v.w, v.r, limit)
	defer release()
	if err != nil {
		return err
	}
	if v.form.Values, err = url.ParseQuery(string(body)); err != nil {
		return spec.Invalid.Errorf("%s", v.T("error.unreadable"))
	}
	return next(v)
}

// render answers with a page. A form that was refused gives it the status of its error.
func (v *visit) render(page templ.Component) error {
	status := http.StatusOK
	if v.form.fault != nil {
		status = backend.Status(v.form.fault)
	}
	if !v.refreshing() {
		v.takeFlash()
	}
	templ.Handler(page, templ.WithStatus(status)).ServeHTTP(v.w, v.r)
	return nil
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.r, localPath(to), http.StatusSeeOther) //nolint:gosec // localPath keeps it on this site
	return nil
}

// fail answers with an error's page, or with the way to sign in.
func (v *visit) fail(err error) {
	v.form.fault = v.service.Explain(v.ctx(), err)
	if v.form.fault.Code == spec.Unauthenticated {
		_ = v.redirect(link("/login", "next", strings.TrimSuffix(v.back(), "/")))
		return
	}
	_ = v.render(v.errorPage())
}

// refuse shows a form again, with what was typed and why it was not saved.
func (v *visit) refuse(err error, page func() error) error {
	if v.form.fault = v.service.Explain(v.ctx(), err); v.form.fault.Code == spec.Unauthenticated {
		return err
	}
	switch stale := v.form.fault.Field == spec.FieldIfVersion; {
	case stale && v.name == "":
		v.form.fault = &spec.Error{Code: spec.Conflict, Field: "name", Message: v.T("invalid.taken")}
	case stale:
		v.form.fault = &spec.Error{Code: spec.Conflict, Message: v.T("invalid.stale")}
	}
	return page()
}

// done goes on to a page, and tells there what was done.
func (v *visit) done(to, text string) error {
	v.leaveFlash(flash{Text: text})
	return v.redirect(to)
}

// acted ends the action of a button. If the action no longer applies, the page that had the button says why.
func (v *visit) acted(err error, to, text string) error {
	if err == nil {
		return v.done(to, text)
	}
	e := v.service.Explain(v.ctx(), err)
	if e.Code != spec.Conflict && e.Code != spec.Invalid {
		return e
	}
	v.leaveFlash(flash{Text: e.Message, Failed: true})
	return v.redirect(v.back())
}

// remove deletes the thing that the path names.
func (v *visit) remove(method func(context.Context, *rmqpb.NameRequest, ...callopt.Option) (*adminpb.Empty, error), list string) error {
	_, err := method(v.ctx(), v.named(v.name))
	return v.acted(err, list, v.T("flash.deleted", "Name", v.name))
}

func (v *visit) named(name string) *rmqpb.NameRequest {
	return &rmqpb.NameRequest{Token: v.token, Name: name}
}

func (v *visit) paging() *adminpb.PageRequest {
	return &adminpb.PageRequest{Token: v.token, Cursor: v.form.Get("cursor")}
}

// back is the page that the viewer is on: this one, or the one whose form was posted.
func (v *visit) back() string {
	if !v.posted() {
		return localPath(v.r.URL.RequestURI())
	}
	if from, err := url.Parse(v.r.Referer()); err == nil && from.Host == v.r.Host && !v.form.Has("back") { // The form was not read.
		return localPath(from.RequestURI())
	}
	return localPath(v.form.Get("back"))
}

// here returns this page's address with some parameters changed, on its first page unless they name a cursor.
func (v *visit) here(pairs ...string) string { return v.carry(v.r.URL.EscapedPath(), pairs...) }

// carry is here for another path.
func (v *visit) carry(path string, pairs ...string) string {
	query := v.r.URL.Query()
	query.Del("cursor")
	return withQuery(path, query, pairs)
}

// link builds an address from names and values. It leaves out those that are empty.
func link(path string, pairs ...string) string { return withQuery(path, url.Values{}, pairs) }

func withQuery(path string, query url.Values, pairs []string) string {
	for i := 0; i+1 < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	for name := range query {
		if query.Get(name) == "" {
			query.Del(name)
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

func pathTo(list, name string) string { return list + "/" + url.PathEscape(name) }

func messageLink(id string) string { return link("/message", "id", id) }

// localPath returns address if it stays on this site, else the overview. Browsers read a backslash as a slash.
func localPath(address string) string {
	if _, err := url.Parse(address); err != nil || !strings.HasPrefix(address, "/") ||
		strings.HasPrefix(address, "//") || strings.Contains(address, `\`) {
		return "/"
	}
	return address
}
