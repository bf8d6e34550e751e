package admin_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/importpb"
)

func ruleSets() map[string]map[string]rule {
	return map[string]map[string]rule{
		"messages": messageRules(), "schedule": scheduleRules(), "operator": operatorRules(), "accounts": accountRules(),
	}
}

// methods returns every call that the fixture's generated clients have, by name.
func methods(f *harness.Fixture) map[string]reflect.Value {
	methods := map[string]reflect.Value{}
	for _, client := range []reflect.Value{
		reflect.ValueOf(&f.Admin).Elem(), reflect.ValueOf(&f.RMQ).Elem(), reflect.ValueOf(&f.Schedule).Elem(), reflect.ValueOf(&f.Imports).Elem(),
	} {
		for i := range client.NumMethod() {
			methods[client.Type().Method(i).Name] = client.Method(i)
		}
	}
	return methods
}

func TestEveryCallHasARule(t *testing.T) {
	f := onSQLite(t)
	var ruled, described []string
	for _, rules := range ruleSets() {
		ruled = slices.AppendSeq(ruled, maps.Keys(rules))
	}
	require.ElementsMatch(t, slices.Collect(maps.Keys(methods(f))), ruled)

	// The IDL tells of a whole service that the test has no client for.
	files, err := filepath.Glob("../../rmq-*/idl/*.thrift")
	require.NoError(t, err)
	for _, file := range files {
		idl, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, match := range regexp.MustCompile(`(?m)^\s+[\w.]+ (\w)(\w+)\(1: `).FindAllStringSubmatch(string(idl), -1) {
			described = append(described, strings.ToUpper(match[1])+match[2])
		}
	}
	require.ElementsMatch(t, described, ruled)
}

func TestEveryCallKeepsItsRule(t *testing.T) {
	t.Parallel()
	for name, rules := range ruleSets() {
		t.Run(name, func(t *testing.T) {
			w := newWalker(onSQLite(t))
			for _, method := range slices.Sorted(maps.Keys(rules)) {
				w.checkPermissions(method, rules[method])
				w.checkPatterns(method, rules[method])
			}
			w.checkSecrets()
		})
	}
}

// walker calls methods by name, as callers that hold one permission each.
type walker struct {
	*harness.Fixture
	// tokens holds secrets by the token's name.
	tokens map[string]string
	// heard is every reply and error, as JSON.
	heard []string
}

func newWalker(f *harness.Fixture) *walker {
	w := &walker{Fixture: f, tokens: map[string]string{"nobody": "", "stranger": "rmq_never-issued-by-anyone"}}
	add := func(name, role string) { w.tokens[name] = f.NewToken(name, role) }
	for _, permission := range spec.Permissions() {
		if permission == spec.Read {
			add(string(permission), "viewer")
		} else {
			add(string(permission), f.NewRole(nil, permission))
		}
	}
	add("application", "application")
	add("scoped", f.NewRole([]string{"mine.*"}, slices.DeleteFunc(spec.Permissions(), func(p spec.Permission) bool { return p == spec.Schedule })...))
	return w
}

// call returns the code of the error, or of the only item's error, and the reply.
func (w *walker) call(method, caller string, req request) (spec.Code, string) {
	reflect.ValueOf(req).Elem().FieldByName("Token").SetString(w.tokens[caller])
	out := methods(w.Fixture)[method].Call([]reflect.Value{reflect.ValueOf(w.Context()), reflect.ValueOf(req)})
	var refusal *rmqpb.RmqError
	if err, failed := out[1].Interface().(error); failed {
		require.ErrorAs(w, err, &refusal, method)
	} else {
		switch reply := out[0].Interface().(type) {
		case *rmqpb.BatchReply:
			refusal = reply.Results[0].Error
		case *rmqpb.ReceiveBatchReply:
			refusal = reply.Results[0].Error
		case *importpb.ImportReply:
			refusal = reply.Results[0].Error
		case *adminpb.Session:
			reply.Token = "" // the one secret that is the reply's purpose
		}
	}
	reply, err := json.Marshal(out[0].Interface())
	require.NoError(w, err)
	w.heard = append(w.heard, string(reply))
	if refusal == nil {
		return "", string(reply)
	}
	w.heard = append(w.heard, refusal.Message)
	return spec.Code(refusal.Code), string(reply)
}

// expect makes a call, and checks its code and what it adds to the audit log.
func (w *walker) expect(method, caller string, req request, code spec.Code, action string) string {
	w.Helper()
	log := &adminpb.AuditRequest{Actor: "token:" + caller, Limit: spec.MaxItems}
	before := len(audit(w.Fixture, log))
	got, reply := w.call(method, caller, req)
	require.Equal(w, code, got, "%s as %s: %s", method, caller, w.heard[len(w.heard)-1])
	if after := audit(w.Fixture, log); action == "" {
		require.Len(w, after, before, "%s as %s was audited", method, caller)
	} else {
		require.Len(w, after, before+1, "%s as %s was not audited", method, caller)
		require.Equal(w, action, after[0].Action)
	}
	return reply
}

func (w *walker) checkPermissions(method string, rule rule) {
	req := rule.build(w.Fixture, "mine."+spec.NewID())
	w.expect(method, "nobody", req, spec.Unauthenticated, "")
	w.expect(method, "stranger", req, spec.Unauthenticated, "")
	var permitted []string
	for _, permission := range spec.Permissions() {
		if slices.Contains(rule.anyOf, permission) || (rule.anyOf == nil && rule.allOf == nil) {
			permitted = append(permitted, string(permission))
		} else {
			w.expect(method, string(permission), req, spec.Forbidden, "")
		}
	}
	if rule.allOf != nil {
		permitted = append(permitted, "application")
	}
	for i, caller := range permitted {
		if i > 0 { // the first one gets the request that the others were refused, which must have changed nothing
			req = rule.build(w.Fixture, "mine."+spec.NewID())
		}
		w.expect(method, caller, req, rule.outcome, rule.audit)
	}
}

func (w *walker) checkPatterns(method string, rule rule) {
	mine := "mine." + spec.NewID()
	if rule.reach != unrelated {
		foreign := rule.build(w.Fixture, "foreign."+spec.NewID())
		if rule.reach != listed {
			w.expect(method, "scoped", foreign, spec.Forbidden, "")
			if !strings.Contains(fmt.Sprint(foreign), "foreign.") {
				require.NotContains(w, w.heard[len(w.heard)-1], "foreign.", "%s tells a name that the caller did not know", method)
			}
		}
	}
	if rule.reach == unlimited {
		return
	}
	reply := w.expect(method, "scoped", rule.build(w.Fixture, mine), rule.outcome, rule.audit)
	if rule.reach == listed {
		require.Contains(w, reply, "mine.", method)
		require.NotContains(w, reply, "foreign.", method)
	}
}

func (w *walker) checkSecrets() {
	secrets := []string{root, password, endpointSecret, chosenSecret, "$argon2"}
	for _, secret := range w.tokens {
		secrets = append(secrets, secret)
	}
	secrets = slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
	hashes := w.Tables(w).SecretHashes()
	require.NotEmpty(w, hashes)

	w.expect("ListAudit", string(spec.Administer), &adminpb.AuditRequest{Limit: spec.MaxItems}, "", "")
	heard := strings.Join(w.heard, "\n")
	for _, secret := range slices.Concat(secrets, hashes) {
		require.False(w, strings.Contains(heard, secret), "a reply holds %q", secret) //nolint:testifylint // NotContains would print every reply
	}
	for _, hash := range hashes {
		require.Regexp(w, `^([0-9a-f]{64}|\$argon2id\$.+)$`, hash, "a secret is stored as it is")
	}
}
