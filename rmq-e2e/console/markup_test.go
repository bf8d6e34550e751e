package console

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// markup leaves an attribute and opens an element, and is a template too. It is a valid name.
const markup = `"'><mark>{{.Name}}&lt;`

func TestMarkupStaysText(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	path, query := url.PathEscape(markup), url.QueryEscape(markup)
	check := object{"url": unasked + "?" + markup, "after": "1h"}
	s.must("PUT /queues/"+path, object{"description": markup, "check": check})
	s.must("PUT /producers/"+path, object{"check": check})
	s.must("PUT /topics/"+path, object{"type": "headers", "bindings": []object{{"queue": markup, "headers": object{"note": "</textarea>" + markup}}}})
	s.must("PUT /roles/"+path, object{"description": markup, "permissions": []string{"read"}, "patterns": []string{markup}})
	s.must("POST /users", object{"name": markup, "password": password, "roles": []string{markup}})
	me := s.signInWith(s.newToken(markup, "admin", markup))
	s.kill(markup, markup, object{"id": markup, "key": markup, "body": markup, "content_type": "text/html", "headers": object{"note": markup}})
	s.kill(markup, markup, object{"id": "json", "body": object{markup: markup}})
	job := decode[admin.Job](s.must("POST /jobs", object{"action": "retry", "filter": object{"key": markup}, "reason": markup})).ID

	staysText := func(name string, r reply) {
		t.Helper()
		assert.NotContains(t, r.body, "<mark", "%s has the element", name)
		assert.Contains(t, r.text(), markup, "%s lacks the text", name)
	}
	pages := strings.Fields("/ /messages /dead /jobs /queues /topics /producers /users /roles /tokens /audit /account /new/user /message?id=json /jobs/" + job)
	for _, list := range strings.Fields("/queues/ /topics/ /producers/ /users/ /roles/ /tokens/") {
		pages = append(pages, list+path)
	}
	for _, prefix := range strings.Fields("/message?id= /messages?key= /dead?reason_group= /new/job?queue= /?search= /audit?target= /login?next=") {
		pages = append(pages, prefix+query)
	}
	for _, page := range append(pages, "/queues/"+path+"/edit") {
		staysText(page, s.get(me, page).is(http.StatusOK))
	}
	staysText("an error", s.get(me, "/message?id=no"+query).is(http.StatusNotFound))
	staysText("a refused form", s.post(me, "/new/queue", url.Values{"name": {markup}, "rate": {markup}}).is(http.StatusUnprocessableEntity))
	staysText("a refused sign-in", s.post(session{}, "/login", url.Values{"name": {markup}, "password": {"wrong"}}).is(http.StatusUnauthorized))
	flash := s.post(me, "/queues/"+path+"/pause", nil).cookie("rmq_flash").Value
	outcome := s.request(http.MethodGet, "/jobs", "", "Cookie", "rmq_session="+me.cookie+"; rmq_flash="+flash)
	staysText("an outcome", outcome)
	assert.Contains(t, outcome.text(), "Paused "+markup)

	download := s.get(me, "/message/body?id="+query)
	assert.Equal(t, markup, download.body)
	assert.Equal(t, "application/octet-stream", download.header.Get("Content-Type"))
	assert.Contains(t, download.header.Get("Content-Disposition"), "attachment")
}
