package console

import (
	"cmp"
	"context"

	"github.com/cloudwego/kitex/client/callopt"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// These serve the areas whose things have a name, and a form that creates or changes them.

// subjectOf is the name of what a form saves: the path's, or the typed one of something new.
func subjectOf(r *request) string { return cmp.Or(r.name, r.form.text("name")) }

// versionOf is that of the settings which a form was filled from. Something new has the empty one,
// so that its form replaces nothing that already has its name.
func versionOf(r *request) *string { return new(when(r.name != "", r.form.Get("version"))) }

func saved(r *request, to string) error { return r.done(to, r.T("flash.saved", "Name", subjectOf(r))) }

// mayWrite reports whether the viewer may save the queue, topic or producer of this page.
func mayWrite(r *request) bool { return r.name == "" || r.me.Can(spec.WriteQueues, r.name) }

// removal returns the handler that deletes the thing which the path names, and goes on to its list.
func removal(remove func(context.Context, *rmqpb.NameRequest, ...callopt.Option) (*adminpb.Empty, error), list string) handler {
	return func(r *request) error {
		_, err := remove(r.ctx(), r.named())
		return r.acted(err, list, r.T("flash.deleted", "Name", r.name))
	}
}
