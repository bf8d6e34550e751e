package console

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	cms "github.com/reliable-message/rmq/rmq-cms"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/settings"
)

// Every fixture's name, id and reason holds private, and every body classified.
const (
	private    = "private"
	classified = "classified"
)

var hidden = regexp.MustCompile(`.{0,60}(` + private + "|" + classified + `).{0,20}`)

// routes asks the router. A route for the id "/" shares the handler of the one for any id.
func routes(t *testing.T) []string {
	t.Helper()
	server, err := cms.New(cms.Settings{Service: settings.Service{Addrs: []string{"127.0.0.1:1"}}, HTTP: cms.HTTP{Addr: "127.0.0.1:0"}}, nil, nil)
	require.NoError(t, err)
	require.NoError(t, server.Close())
	patterns := slice.Map(server.Routes(), func(pattern string) string { return strings.Replace(pattern, "/%2F", "/{id}", 1) })
	slices.Sort(patterns)
	return slices.Compact(patterns)
}

func TestEveryRouteHasAProbe(t *testing.T) {
	t.Parallel()
	probes := maps.Clone(apiProbes)
	maps.Copy(probes, pageProbes)
	require.Equal(t, routes(t), slices.Sorted(maps.Keys(probes)))

	var public, openWrites []string
	for pattern, p := range probes {
		if p.audience == everyone {
			public = append(public, pattern)
		} else if p.audience != nobodyElse && !strings.HasPrefix(pattern, "GET ") {
			openWrites = append(openWrites, pattern)
		}
	}
	assert.ElementsMatch(t, public, []string{
		"GET /openapi.json", "POST /api/v1/login", "/api/", "GET /assets/{file}", "GET /login", "POST /login", "POST /preferences", "GET /reference",
	})
	assert.ElementsMatch(t, openWrites, []string{
		"POST /api/v1/logout", "PUT /api/v1/me/password", "POST /api/v1/states", "POST /logout", "POST /account", "/",
		"POST /api/v1/reconcile", "POST /reconcile",
	})
}

// walk holds the callers, and makes the fixtures.
type walk struct {
	*webClient
	viewer, scoped string
	made           *int
}

func startWalk(t *testing.T) walk {
	w := walk{webClient: start(t, harness.Config{Password: password}), made: new(0)}
	w.must("PUT /roles/scoped", object{
		"permissions": []spec.Permission{spec.Produce, spec.Consume, spec.Read, spec.ReadBodies, spec.Operate, spec.WriteQueues},
		"patterns":    []string{"mine.*"},
	})
	w.viewer, w.scoped = w.newToken("viewer", "viewer"), w.newToken("scoped", "scoped")
	w.Declare(rmq.Queue{Name: "mine.orders"})
	w.kill("mine.orders", "mine failed", object{"body": "mine"})
	for _, kind := range []string{"dead", "in_doubt", "topic", "producer", "job", "outbox"} { // The lists have something to hide.
		w.fixture(kind)
	}
	return w
}

func (w walk) fixture(kind string) string {
	w.t.Helper()
	*w.made++
	name := fmt.Sprintf("%s-%s-%03d", private, kind, *w.made)
	check := object{"url": unasked, "secret": signingSecret, "after": "24h"}
	switch kind {
	case "name":
	case "queue":
		w.must("PUT /queues/"+name, object{"check": check})
	case "topic":
		w.must("PUT /topics/"+name, object{"type": "fanout", "check": check, "bindings": []object{{"queue": w.fixture("queue")}}})
	case "producer":
		w.must("PUT /producers/"+name, object{"check": check})
	case "prepared":
		w.must("POST /messages", object{"mode": "prepare", "id": name, "queue": w.fixture("queue"), "body": classified})
	case "sent":
		queue := w.fixture("queue")
		w.must("POST /messages", object{"id": name, "queue": queue, "body": classified})
		w.receive(queue, 1)
	case "done":
		name = w.fixture("sent")
		w.Ack(name)
	case "dead":
		w.kill(w.fixture("queue"), private+" reason", object{"id": name, "body": classified, "headers": object{"note": classified}})
	case "in_doubt":
		w.must("PUT /queues/"+name+"-queue", object{"check": object{"after": "1ms"}})
		w.must("POST /messages", object{"mode": "prepare", "id": name, "queue": name + "-queue", "body": classified})
		w.Await(spec.InDoubt, name)
		w.must("PUT /queues/"+name+"-queue", object{"check": check})
	case "job":
		queue := w.fixture("queue")
		for range 3 {
			w.kill(queue, private+" reason", object{"body": classified})
		}
		return decode[admin.Job](w.must("POST /jobs", object{"action": "discard", "filter": object{"queue": queue}, "rate": spec.MinRate})).ID
	case "outbox":
		return w.Report(harness.RelayReport(name, spec.RelayStopped, name))
	case "user":
		w.must("POST /users", object{"name": name, "password": password, "roles": []string{"viewer"}})
	case "role":
		w.must("PUT /roles/"+name, object{"permissions": []string{"consume"}})
	case "token":
		w.newToken(name, "viewer")
	default:
		w.t.Fatalf("there is no fixture %q", kind)
	}
	return name
}

var (
	placeholder = regexp.MustCompile(`‹(\w+)›`)
	// secondForm ends the address of a form that stands on the page above it.
	secondForm   = regexp.MustCompile(`/(rotate|end-overlap)$`)
	versionField = regexp.MustCompile(`name="version" value="([^"]+)"`)
)

// each runs test on every probe, with its fixtures made. The request names them, so a reply may repeat the first.
func (w walk) each(probes map[string]probe, test func(w walk, method string, p probe, named string)) {
	for _, pattern := range slices.Sorted(maps.Keys(probes)) {
		w.t.Run(pattern, func(t *testing.T) {
			w, p, named := w, probes[pattern], "‹›"
			w.webClient = w.in(t)
			for _, found := range slices.Backward(placeholder.FindAllStringSubmatch(p.path+p.body, -1)) {
				named = w.fixture(found[1])
				p.path, p.body = strings.Replace(p.path, found[0], named, 1), strings.Replace(p.body, found[0], named, 1)
			}
			method, _, hasMethod := strings.Cut(pattern, " ")
			if !hasMethod {
				method = http.MethodGet
			}
			test(w, method, p, named)
		})
	}
}

// judge checks what the viewer and the scoped caller got, and then that the same request works for the admin.
func (w walk) judge(p probe, named string, ask func(token string) reply, served, refused func(reply) bool) {
	expect := func(who string, r reply, allowed bool) reply {
		if allowed {
			assert.True(w.t, served(r), "%s must be served: %d %.1000s", who, r.status, r.body)
		} else {
			assert.True(w.t, refused(r), "%s must be refused: %d %.1000s", who, r.status, r.body)
		}
		return r
	}
	viewer := expect("the viewer", ask(w.viewer), p.audience == viewerAndScoped || p.audience == viewerOnly)
	assert.NotContains(w.t, viewer.body, classified)
	scoped := expect("the scoped caller", ask(w.scoped), p.audience == viewerAndScoped || p.audience == scopedOnly)
	assert.Empty(w.t, hidden.FindAllString(strings.ReplaceAll(scoped.body, named, ""), -1), "shown to the scoped caller")
	all := expect("the admin", ask(w.Token), true)
	if p.audience == viewerAndScoped && !slices.Contains([]string{"/me", "/account", "/audit/actions", "/reconcile"}, p.path) {
		assert.Contains(w.t, all.body, private, "the list had nothing to hide")
	}
}

func forbidden(r reply) bool { return r.status == http.StatusForbidden }

func TestEveryAPIRouteChecksItsCaller(t *testing.T) {
	t.Parallel()
	refusedWithin := regexp.MustCompile(`"error":\{.*"code":"FORBIDDEN"`) // A batch refuses item by item.
	refused := func(r reply) bool { return forbidden(r) || refusedWithin.MatchString(r.body) }
	served := func(r reply) bool { return r.status < 300 && !refused(r) && !strings.Contains(r.body, `"error":{`) }

	w := startWalk(t)
	cookie := "rmq_session=" + w.signInWith(w.Token).cookie
	w.each(apiProbes, func(w walk, method string, p probe, named string) {
		path := "/api/v1" + p.path
		switch {
		case p.path == "":
			w.request(method, path+"/unknown", "").is(http.StatusNotFound)
		case p.path == "/openapi.json":
			w.request(method, p.path, "").is(http.StatusOK)
		case p.audience == everyone:
			w.request(method, path, p.body).is(http.StatusOK)
		default:
			w.request(method, path, p.body).is(http.StatusUnauthorized)
			w.request(method, path, p.body, "Cookie", cookie).is(http.StatusUnauthorized)
			unknown := w.call("an-unknown-token", method+" "+p.path, p.body).is(http.StatusUnauthorized)
			assert.Equal(w.t, "Bearer", unknown.header.Get("WWW-Authenticate"))
			if p.audience != self {
				w.judge(p, named, func(token string) reply { return w.call(token, method+" "+p.path, p.body) }, served, refused)
			}
		}
	})
}

func TestEveryPageChecksItsCallerAndItsForm(t *testing.T) {
	t.Parallel()
	toLogin := func(r reply) bool { return strings.HasPrefix(r.header.Get("Location"), "/login") }
	served := func(r reply) bool {
		return r.status < 400 && !toLogin(r) && !strings.HasPrefix(r.cookie("rmq_flash").Value, "!") && !strings.Contains(r.body, "⟦")
	}

	w := startWalk(t)
	sessions := map[string]session{w.Token: w.signInWith(w.Token), w.viewer: w.signInWith(w.viewer), w.scoped: w.signInWith(w.scoped)}
	w.each(pageProbes, func(w walk, method string, p probe, named string) {
		form, err := url.ParseQuery(p.body)
		require.NoError(w.t, err)
		ask := func(me session, headers ...string) reply {
			if method == http.MethodGet {
				return w.get(me, p.path)
			}
			return w.post(me, p.path, form, headers...)
		}
		me := sessions[w.Token]
		if method == http.MethodPost {
			if found := versionField.FindStringSubmatch(w.get(me, secondForm.ReplaceAllString(p.path, "")).body); found != nil {
				form.Set("version", found[1])
			}
			ask(me, "Sec-Fetch-Site", "cross-site").is(http.StatusForbidden)
			ask(me, "Origin", "https://elsewhere.example.com").is(http.StatusForbidden)
		}
		if p.audience == everyone {
			assert.True(w.t, served(ask(session{})))
			return
		}
		assert.True(w.t, toLogin(ask(session{}).is(http.StatusSeeOther)))
		assert.True(w.t, toLogin(ask(session{cookie: "an-unknown-session"}).is(http.StatusSeeOther)))
		if method == http.MethodPost {
			ask(session{cookie: me.cookie}).is(http.StatusForbidden)
			ask(session{cookie: me.cookie, csrf: sessions[w.viewer].csrf}).is(http.StatusForbidden)
		}
		if p.audience != self {
			w.judge(p, named, func(token string) reply { return ask(sessions[token]) }, served, forbidden)
		}
	})
}

func TestDescriptionListsEveryAPIRoute(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	description := decode[struct {
		Paths map[string]map[string]struct {
			Summary     string
			RequestBody object
		}
	}](s.request(http.MethodGet, "/openapi.json", ""))
	var described []string
	for path, operations := range description.Paths {
		for method, operation := range operations {
			described = append(described, strings.ToUpper(method)+" "+path)
			assert.NotEmpty(t, operation.Summary, path)
			if apiProbes[described[len(described)-1]].body != "" {
				assert.NotEmpty(t, operation.RequestBody, path)
			}
		}
	}
	assert.ElementsMatch(t, described, slices.DeleteFunc(routes(t), func(pattern string) bool { return !strings.Contains(pattern, " /api/v1/") }))
}
