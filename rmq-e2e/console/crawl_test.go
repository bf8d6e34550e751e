package console

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// offer is a link, or a button with what its form holds.
type offer struct {
	from, method, path string
	values             url.Values
}

func attributeOf(node *html.Node, name string) (value string, found bool) {
	if i := slices.IndexFunc(node.Attr, func(a html.Attribute) bool { return a.Key == name }); i >= 0 {
		return node.Attr[i].Val, true
	}
	return "", false
}

// offersOf returns all that a page lets its viewer follow or press.
func offersOf(t *testing.T, from, page string) (offers []offer) {
	root, err := html.Parse(strings.NewReader(page))
	require.NoError(t, err)
	for node := range root.Descendants() {
		if address, _ := attributeOf(node, "href"); node.Data == "a" && strings.HasPrefix(address, "/") {
			offers = append(offers, offer{from: from, method: http.MethodGet, path: address})
		}
		if node.Data != "form" {
			continue
		}
		method, _ := attributeOf(node, "method")
		action, _ := attributeOf(node, "action")
		for button := range node.Descendants() {
			if kind, _ := attributeOf(button, "type"); button.Data != "button" || kind == "button" || action == "/logout" || action == "/preferences" {
				continue
			}
			values := url.Values{}
			collectValues(node, values)
			if name, named := attributeOf(button, "name"); named {
				values.Set(name, "1")
			}
			if method == "get" {
				offers = append(offers, offer{from: from, method: http.MethodGet, path: action + "?" + values.Encode()})
			} else {
				offers = append(offers, offer{from, http.MethodPost, action, values})
			}
		}
	}
	return offers
}

// collectValues adds what an untouched form posts. A required field gets something that the viewer may use.
func collectValues(parent *html.Node, values url.Values) {
	for node := range parent.ChildNodes() {
		name, named := attributeOf(node, "name")
		kind, _ := attributeOf(node, "type")
		value, _ := attributeOf(node, "value")
		_, checked := attributeOf(node, "checked")
		_, required := attributeOf(node, "required")
		_, disabled := attributeOf(node, "disabled")
		switch {
		case disabled, node.Data == "template", node.Data == "button", name == "csrf", kind == "checkbox" && !checked:
		case !named:
			collectValues(node, values)
		case node.Data == "select":
			options := slices.Collect(node.ChildNodes())
			chosen := slices.IndexFunc(options, func(o *html.Node) bool { _, selected := attributeOf(o, "selected"); return selected })
			value, _ = attributeOf(options[max(chosen, 0)], "value")
			values.Add(name, value)
		case node.Data == "textarea":
			values.Add(name, cmp.Or(node.FirstChild, &html.Node{}).Data)
		case kind == "checkbox":
			values.Add(name, cmp.Or(value, "on"))
		case required:
			values.Add(name, cmp.Or(value, "mine.new"))
		default:
			values.Add(name, value)
		}
	}
}

// shape makes one of the addresses that differ only in what does not decide access, so that a crawl ends.
func (o offer) shape() string {
	path, text, _ := strings.Cut(o.path, "?")
	query, _ := url.ParseQuery(text)
	kept := url.Values{}
	for _, name := range []string{"id", "queue", "topic", "action", "to_queue", "job"} {
		if path != "/audit" && path != "/audit/export" {
			kept[name] = []string{query.Get(name) + o.values.Get(name)}
		}
	}
	return o.method + path + kept.Encode() + o.values.Get("try") + o.values.Get("download")
}

// crawl follows every link, and then presses every button, the deletions last.
func (s *webClient) crawl(me session, visit func(offer, reply)) (pages, buttons int) {
	seen, next := map[string]bool{}, []offer{{method: http.MethodGet, path: "/"}}
	rank := func(o offer) int { return len(o.method) + strings.Count(o.path, "/delete") }
	for len(next) > 0 {
		slices.SortStableFunc(next, func(a, b offer) int { return rank(a) - rank(b) })
		o := next[0]
		if next = next[1:]; seen[o.shape()] || (o.method == http.MethodPost && strings.Contains(o.path, "/crawl")) { // It keeps its own token and role.
			continue
		}
		seen[o.shape()] = true
		r := s.whenAvailable(func() reply {
			if o.method == http.MethodGet {
				return s.get(me, o.path)
			}
			return s.post(me, o.path, o.values)
		})
		if visit(o, r); o.method == http.MethodGet {
			pages++
		} else {
			buttons++
		}
		if to := r.header.Get("Location"); to != "" {
			next = append(next, offer{from: o.path, method: http.MethodGet, path: to})
		} else if strings.HasPrefix(r.header.Get("Content-Type"), "text/html") && o.path != "/login" {
			next = append(next, offersOf(s.t, o.path, r.body)...)
		}
	}
	return pages, buttons
}

// shareTopics gives two teams each a queue, a topic that feeds both, and messages in trouble.
func (s *webClient) shareTopics() {
	teams := []string{"mine", private}
	for _, team := range teams {
		s.Declare(rmq.Queue{Name: team + ".q"})
	}
	s.must("PUT /producers/theirs", object{})
	for _, topic := range []string{"mine.t", "theirs.t"} {
		s.DeclareTopic(harness.Fanout(topic, "mine.q", private+".q"))
		s.must("POST /messages", object{"topic": topic, "id": topic, "producer": "theirs", "body": "x"})
	}
	for _, team := range teams {
		s.FailNext(team+".q", "HTTP 500")
		s.FailNext(team+".q", "HTTP 502")
		s.must("POST /messages", object{"queue": team + ".q", "id": team + "-prepared", "mode": "prepare", "body": "x"})
		s.SendMany(2, rmq.Message{Queue: team + ".q"})
	}
	for _, filter := range []object{{"queue": "mine.q"}, {"topic": "mine.t"}} {
		s.must("POST /jobs", object{"action": "retry", "filter": filter, "rate": spec.MinRate})
	}
	s.Report(harness.RelayReport("shop", spec.RelayStopped, "mine.q"))
}

func TestNoRoleIsOfferedWhatItMayNotDo(t *testing.T) {
	t.Parallel()
	for name, role := range map[string]admin.Role{
		"viewer":    {Permissions: []spec.Permission{spec.Read}},
		"auditor":   {Permissions: []spec.Permission{spec.Read, spec.Audit}},
		"producer":  {Permissions: []spec.Permission{spec.Produce}},
		"reader":    {Permissions: []spec.Permission{spec.Read}, Patterns: []string{"mine.*"}},
		"operator":  {Permissions: []spec.Permission{spec.Read, spec.ReadBodies, spec.Operate}, Patterns: []string{"mine.*"}},
		"blind":     {Permissions: []spec.Permission{spec.Operate}, Patterns: []string{"mine.*"}},
		"declarer":  {Permissions: []spec.Permission{spec.Produce, spec.WriteQueues}, Patterns: []string{"mine.*"}},
		"team-lead": {Permissions: []spec.Permission{spec.Read, spec.Operate, spec.WriteQueues, spec.Administer}, Patterns: []string{"mine.*"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, harness.Config{})
			s.shareTopics()
			s.must("PUT /roles/crawling", role)
			me := s.signInWith(s.newToken("crawler", "crawling"))
			pages, buttons := s.crawl(me, func(o offer, r reply) {
				assert.NotEqual(t, http.StatusForbidden, r.status, "%s offers %s %s", o.from, o.method, o.path)
				assert.Less(t, r.status, 500, o.path)
				assert.NotContains(t, r.body, "⟦", o.path)
				if len(role.Patterns) > 0 {
					assert.Empty(t, hidden.FindAllString(r.body, -1), o.path)
				}
			})
			assert.Greater(t, pages, 2)
			assert.True(t, buttons > 0 || name == "producer", "it found no button")
		})
	}
}

func TestATeamNeitherSeesNorRemovesAnothersBindings(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	s.shareTopics()
	s.must("PUT /roles/team", object{"permissions": []string{"read", "write_queues"}, "patterns": []string{"mine.*"}})
	token := s.newToken("team", "team")
	topic := decode[spec.Topic](s.call(token, "GET /topics/mine.t", nil))
	assert.Equal(t, []spec.Binding{{Queue: "mine.q"}}, topic.Bindings)
	assert.Equal(t, 1, topic.HiddenBindings)

	topic.Bindings = nil
	assert.NotContains(t, s.call(token, "PUT /topics/mine.t", topic).is(http.StatusOK).body, private)
	assert.NotContains(t, s.call(token, "PUT /topics/mine.t", object{"type": "direct"}).is(http.StatusConflict).body, private)
	assert.Equal(t, []spec.Binding{{Queue: private + ".q"}}, decode[spec.Topic](s.must("GET /topics/mine.t", nil)).Bindings)
}
