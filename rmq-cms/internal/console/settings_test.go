package console

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"

	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-cms/internal/intake"
	"github.com/reliable-message/rmq/rmq-runtime/admin/settingstest"
)

func TestEverySettingSurvivesItsForm(t *testing.T) {
	settingstest.Each(t, func(t *testing.T, e settingstest.Example, service *settingstest.Service) {
		b := browser{t, http.NewServeMux()}
		require.NoError(t, Mount(b.mux, &backend.Client{RMQ: service, Admin: service}, intake.NewBudget(intake.Shared), Guide{}))
		path, values := pathTo("/"+e.Kind+"s", e.Name), e.Values()

		paused := values["paused"] != nil // It has a button in place of an input.
		delete(values, "paused")
		blank := b.open("/new/" + e.Kind)
		for name, texts := range values {
			if !strings.HasPrefix(name, "bindings.") {
				require.NotEmpty(t, labels[name]+labels[name[strings.LastIndex(name, ".")+1:]], "errors and changes need a label for %s", name)
			}
			blank.enter(t, strings.Replace(name, "bindings.", "binding.", 1), strings.Join(texts, " "))
		}
		if values["check.secret"] == nil && values["target.secret"] == nil {
			b.post("/new/"+e.Kind, blank.values)
		} else {
			require.Contains(t, b.request(http.MethodPost, "/new/"+e.Kind, blank.values.Encode(), http.StatusOK).Body.String(), "whsec_")
		}
		if paused {
			b.post(path+"/pause", blank.values)
		}
		service.AssertStored(t, e)

		path += when(e.Kind == "queue", "/edit")
		b.post(path, b.open(path).values) // A form replaces the settings whole.
		service.AssertStored(t, e)
	})
}

// browser opens and posts forms in a session.
type browser struct {
	t   *testing.T
	mux *http.ServeMux
}

func (b browser) request(method, path, body string, status int) *httptest.ResponseRecorder {
	b.t.Helper()
	request, reply := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	request.AddCookie(&http.Cookie{Name: sessionCookie, Value: "token"})
	b.mux.ServeHTTP(reply, request)
	require.Equal(b.t, status, reply.Code, reply.Body.String())
	return reply
}

func (b browser) post(path string, values url.Values) {
	b.t.Helper()
	b.request(http.MethodPost, path, values.Encode(), http.StatusSeeOther)
}

// openForm is the form of a page that posts to the page's own address.
type openForm struct {
	// values are what it would post.
	values url.Values
	inputs map[string]*html.Node
}

func (b browser) open(path string) openForm {
	b.t.Helper()
	page, err := html.Parse(b.request(http.MethodGet, path, "", http.StatusOK).Body)
	require.NoError(b.t, err)
	f := openForm{url.Values{}, map[string]*html.Node{}}
	for node := range page.Descendants() {
		if action, _ := attribute(node, "action"); action == path {
			f.collect(node)
		}
	}
	return f
}

func (f openForm) collect(parent *html.Node) {
	for node := range parent.ChildNodes() {
		if name, isInput := attribute(node, "name"); isInput && node.Data != "button" {
			f.inputs[name] = node
			f.values[name] = append(f.values[name], initialValue(node)...)
		} else if node.Data != "template" {
			f.collect(node)
		}
	}
}

// enter types into an input, ticks a box, or chooses from a list.
func (f openForm) enter(t *testing.T, name, value string) {
	t.Helper()
	input := f.inputs[name]
	require.NotNil(t, input, "the form has no input for %s", name)
	if input.Data == "select" {
		require.Contains(t, optionValues(input, "value"), value, "the choices of %s", name)
	}
	f.values.Set(name, value)
}

// initialValue returns what an untouched input posts, if anything.
func initialValue(input *html.Node) []string {
	kind, _ := attribute(input, "type")
	_, checked := attribute(input, "checked")
	value, _ := attribute(input, "value")
	switch {
	case kind == "checkbox" && !checked:
		return nil
	case kind == "checkbox":
		value = "on"
	case input.Data == "select":
		value = slices.Concat(optionValues(input, "selected"), optionValues(input, "value"))[0]
	case input.Data == "textarea" && input.FirstChild != nil:
		value = input.FirstChild.Data
	}
	return []string{value}
}

// optionValues returns the values of a list's options that have an attribute.
func optionValues(list *html.Node, having string) (values []string) {
	for option := range list.ChildNodes() {
		if _, has := attribute(option, having); has {
			value, _ := attribute(option, "value")
			values = append(values, value)
		}
	}
	return values
}

func attribute(node *html.Node, name string) (value string, found bool) {
	for _, a := range node.Attr {
		if a.Key == name {
			return a.Val, true
		}
	}
	return "", false
}
