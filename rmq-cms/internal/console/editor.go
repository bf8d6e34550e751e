package console

import (
	"cmp"
	"context"
	"net/url"

	"github.com/cloudwego/kitex/client/callopt"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// These serve the areas whose things have a name, and a form that creates or changes them.

// editor is such a form.
type editor struct {
	// create and edit are its paths. At the second, the request has a name.
	create, edit string
	needs        spec.Permission
	// fill puts the stored values into the form, with their version, or the defaults for something new.
	fill handler
	// show draws the form with the values that it has.
	show handler
	// save returns why the form is refused.
	save handler
	// try, if set, runs in place of save when tryButton is pressed. It saves nothing, so it needs no permission.
	try handler
	// recreates is set if saving the form of something that was deleted can create it again.
	recreates bool
}

const tryButton = "try"

// editor adds a form's routes. An empty form is offered only to those who could save it.
func (c *console) editor(e editor) {
	open := func(r *request) error {
		if r.name == "" && !r.me.Grants.Has(e.needs) {
			return r.lacks(e.needs)
		}
		r.form.Values = url.Values{}
		if err := e.fill(r); err != nil {
			return err
		}
		r.form.remember()
		return e.show(r)
	}
	post := func(r *request) error {
		act := e.save
		if e.try != nil && r.form.Has(tryButton) {
			act = e.try
		} else if !r.me.Grants.Has(e.needs) {
			return r.lacks(e.needs)
		}
		if err := act(r); err != nil {
			return r.refuse(e.explainConflict(r, err), e.show)
		}
		return nil
	}
	for _, path := range []string{e.create, e.edit} {
		c.private("GET "+path, open)
		c.private("POST "+path, post)
	}
}

// subjectOf is the name of what a form saves: the path's, or the typed one of something new.
func subjectOf(r *request) string { return cmp.Or(r.name, r.form.text("name")) }

// versionOf is that of the settings which a form was filled from. Something new has the empty one,
// so that its form replaces nothing that already has its name.
func versionOf(r *request) *string { return new(when(r.name != "", r.form.Get("version"))) }

func saved(r *request, to string) error { return r.done(to, r.T("flash.saved", "Name", subjectOf(r))) }

// lockUnless makes the form read-only, unless the viewer may save it.
func lockUnless(r *request, allowed bool) { r.readOnly = when(!allowed, r.T("form.read_only")) }

// mayWrite reports whether the viewer may save the queue, topic or producer of this page.
func mayWrite(r *request) bool { return r.name == "" || r.me.Grants.Can(spec.WriteQueues, r.name) }

// removal returns the handler that deletes the thing which the path names, and goes on to its list.
func removal(remove func(context.Context, *rmqpb.NameRequest, ...callopt.Option) (*adminpb.Empty, error), list string) handler {
	return func(r *request) error {
		_, err := remove(r.ctx(), r.named())
		return r.acted(err, list, r.T("flash.deleted", "Name", r.name))
	}
}
