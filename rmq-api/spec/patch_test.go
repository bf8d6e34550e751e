package spec_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

const anHour = spec.Duration(time.Hour)

func applied(t *testing.T, stored *spec.Queue, patch spec.QueuePatch) spec.Queue {
	t.Helper()
	patch.Name = "q"
	q, err := patch.Apply(stored, true)
	require.NoError(t, err)
	return q
}

func tuned(t *testing.T) spec.Queue {
	t.Helper()
	return applied(t, nil, spec.Queue{
		Description: "d", Resend: []spec.Duration{anHour}, AckTimeout: anHour, Ordered: true, Paused: new(true), Rate: 5, Retention: anHour,
		Check:  spec.Check{Endpoint: spec.Endpoint{URL: "http://check", Secret: "c"}, After: anHour, Timeout: anHour / 60, MaxAttempts: 2},
		Target: spec.Target{Endpoint: spec.Endpoint{URL: "http://hook", Secret: "w"}},
	}.Patch())
}

func TestAPatchChangesWhatItNamesAndNothingElse(t *testing.T) {
	stored := tuned(t)
	require.Equal(t, stored, applied(t, &stored, spec.QueuePatch{}))
	for name, c := range map[string]struct {
		patch spec.QueuePatch
		edit  func(*spec.Queue)
	}{
		"order off":      {spec.QueuePatch{Ordered: new(false)}, func(q *spec.Queue) { q.Ordered = false }},
		"no rate":        {spec.QueuePatch{Rate: new(0.0)}, func(q *spec.Queue) { q.Rate = 0 }},
		"no description": {spec.QueuePatch{Description: new("")}, func(q *spec.Queue) { q.Description = "" }},
		"no resend":      {spec.QueuePatch{Resend: []spec.Duration{}}, func(q *spec.Queue) { q.Resend = []spec.Duration{} }},
		"resumed":        {spec.QueuePatch{Paused: new(false)}, func(q *spec.Queue) { q.Paused = new(false) }},
		"no check URL": {
			spec.QueuePatch{Check: spec.CheckPatch{EndpointPatch: spec.EndpointPatch{URL: new("")}}},
			func(q *spec.Queue) { q.Check.Endpoint = spec.Endpoint{} },
		},
		"a new secret": {
			spec.QueuePatch{Target: spec.TargetPatch{EndpointPatch: spec.EndpointPatch{Secret: "new"}}},
			func(q *spec.Queue) {
				q.Target.Secret, q.Target.PreviousSecret, q.Target.HasPreviousSecret = "new", "w", true
			},
		},
		"a moved webhook": {
			spec.QueuePatch{Target: spec.TargetPatch{EndpointPatch: spec.EndpointPatch{URL: new("http://moved")}}},
			func(q *spec.Queue) { q.Target.URL = "http://moved" },
		},
		"another kind": {
			spec.QueuePatch{Target: spec.TargetPatch{Kind: spec.Pull}},
			func(q *spec.Queue) { q.Target = spec.Target{Kind: spec.Pull} },
		},
		"no webhook": {
			spec.QueuePatch{Target: spec.TargetPatch{EndpointPatch: spec.EndpointPatch{URL: new("")}}},
			func(q *spec.Queue) { q.Target = spec.Target{Kind: spec.RabbitMQ} },
		},
		"an implied kind": {
			spec.QueuePatch{Ordered: new(false), Target: spec.TargetPatch{Exchange: "e"}},
			func(q *spec.Queue) {
				q.Ordered, q.DoneOn, q.Target = false, spec.DoneOnBroker, spec.Target{Kind: spec.Exchange, Exchange: "e"}
			},
		},
	} {
		want, got := stored, applied(t, &stored, c.patch)
		require.NotEqual(t, stored.Version, got.Version, name)
		c.edit(&want)
		want.Version = got.Version
		require.Equal(t, want, got, name)
	}
}

func TestOnlyTheCurrentVersionReplacesSettings(t *testing.T) {
	stored := tuned(t)
	replacement := spec.QueuePatch{Name: "q", IfVersion: &stored.Version}
	replaced := applied(t, &stored, replacement)
	require.Equal(t, spec.DefaultRetention, replaced.Retention)
	require.True(t, replaced.IsPaused() && !replaced.Ordered)
	require.Equal(t, replaced, applied(t, &replaced, replacement), "a repeat changes nothing, and passes")

	replacement.Rate = new(1.0)
	for _, current := range []*spec.Queue{&replaced, nil} {
		_, err := replacement.Apply(current, true)
		require.ErrorIs(t, err, spec.Conflict)
	}
	_, err := spec.QueuePatch{Name: "q", IfVersion: new("")}.Apply(&replaced, true)
	require.ErrorIs(t, err, spec.Conflict)
	require.NotEqual(t, stored.Version, tuned(t).Version, "a version must not be computed from the secrets")
}

func TestAPauseConflictsOnlyWithAReplacementThatWouldUndoIt(t *testing.T) {
	read := applied(t, nil, spec.QueuePatch{})
	paused := read
	paused.SetPaused(true)
	_, err := read.Patch().Apply(&paused, true)
	require.ErrorIs(t, err, spec.Conflict)

	edited := applied(t, &paused, spec.QueuePatch{Rate: new(1.0), IfVersion: &read.Version})
	require.True(t, edited.IsPaused())
}

func TestATopicGainsBindingsAndLosesNone(t *testing.T) {
	city := map[string]string{"city": "Köln"}
	first, err := spec.TopicPatch{Name: "t", Type: spec.TypeHeaders, Bindings: []spec.Binding{{Queue: "a", Headers: city, Match: spec.MatchAny}}}.Apply(nil)
	require.NoError(t, err)
	second, err := spec.TopicPatch{Name: "t", Bindings: []spec.Binding{{Queue: "a", Headers: city}, {Queue: "b"}}}.Apply(&first)
	require.NoError(t, err)
	require.Equal(t, []spec.Binding{first.Bindings[0], {Queue: "b", Match: spec.MatchAll}}, second.Bindings)

	third, err := spec.TopicPatch{Name: "t", Bindings: []spec.Binding{{Queue: "a", Headers: city, Match: spec.MatchAll}}}.Apply(&second)
	require.NoError(t, err)
	require.Len(t, third.Bindings, 2)
	require.Equal(t, []spec.Match{spec.MatchAny, spec.MatchAll}, []spec.Match{second.Bindings[0].Match, third.Bindings[0].Match})

	_, err = spec.TopicPatch{Name: "t", Type: spec.TypeDirect}.Apply(&third)
	require.ErrorIs(t, err, spec.Conflict)
	_, err = spec.TopicPatch{Name: "t", Bindings: []spec.Binding{{Queue: "c", Key: "k"}}}.Apply(&third)
	require.ErrorContains(t, err, "bindings[0].key")
}
