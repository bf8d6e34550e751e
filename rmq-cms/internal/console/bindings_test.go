package console

import (
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/locale"
)

func TestASlipInABindingIsRefusedAndQuotesMakeItDeliberate(t *testing.T) {
	for _, c := range []struct {
		topicType    spec.TopicType
		key, headers string
		fault        string
	}{
		{spec.TypeHeaders, "", "region=eu, tier=gold", "invalid.headers"},
		{spec.TypeHeaders, "", "region=eu tier=gold", "invalid.headers"},
		{spec.TypeHeaders, "", "region=eu，tier=gold", "invalid.headers"},
		{spec.TypeHeaders, "", "region=eu,\ntier=gold", "invalid.headers"},
		{spec.TypeHeaders, "", "region: eu, tier=gold", "invalid.headers"},
		{spec.TypeHeaders, "", "region=eu, tier: gold", "invalid.headers"},
		{spec.TypeHeaders, "", "region=eu|tier=gold", "invalid.headers"},
		{spec.TypeHeaders, "", `region="eu"`, "invalid.headers"},
		{spec.TypeHeaders, "", "region=eu\nregion = us", "invalid.headers.twice"},
		{spec.TypeHeaders, "", `{"region": "eu", "region": "us"}`, "invalid.headers.twice"},
		{spec.TypeHeaders, "", "", "invalid.headers.empty"},
		{spec.TypeHeaders, "paid", "region=eu", "invalid.key.unread"},
		{spec.TypeFanout, "paid", "", "invalid.key.unread"},
		{spec.TypeDirect, "paid", "region=eu", "invalid.headers.unread"},
		{spec.TypeDirect, "", "", "invalid.key.empty"},
		{spec.TypeDirect, "order.*", "", "invalid.key.direct"},
		{spec.TypeTopic, "order*", "", "invalid.key.wildcard"},
		{spec.TypeTopic, "paid, refunded", "", "invalid.key.space"},
		{spec.TypeTopic, "paid\u200b", "", "invalid.key.space"},
		{spec.TypeHeaders, "", "digest=YQ==\nname=Ann Lee", ""},
	} {
		_, _, fault := bindingRow{Queue: "q", Key: c.key, Headers: c.headers}.parse(c.topicType)
		assert.Equal(t, c.fault, fault, c)
	}
	assert.Equal(t, "paid", bindingRows(url.Values{"binding.queue": {"q"}, "binding.key": {" paid "}})[0].Key)

	// Whatever the API has stored comes through its form unchanged.
	for topicType, bindings := range map[spec.TopicType][]spec.Binding{
		spec.TypeDirect:  {{Key: ""}, {Key: "paid "}, {Key: "a.*"}, {Key: `"quoted"`}},
		spec.TypeTopic:   {{Key: "a*"}, {Key: "a.#"}},
		spec.TypeFanout:  {{}, {Key: "unused"}},
		spec.TypeHeaders: {{Headers: map[string]string{}, Match: spec.MatchAll}, {Headers: map[string]string{"a": "1, b=2"}, Match: spec.MatchAny}},
	} {
		for _, b := range bindings {
			b.Queue = "q"
			values := url.Values{}
			rowOf(topicType, b).addTo(values)
			again, _, fault := bindingRows(values)[0].parse(topicType)
			assert.Empty(t, fault)
			assert.Equal(t, b, again)
		}
	}
}

func TestATimeInARepeatedHourStaysUntilItIsTypedOver(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	d, in := &display{zone: berlin}, field{Name: "from", Type: "datetime-local"}
	for text, clock := range map[string]string{"2026-10-25T00:30:00.25Z": "2026-10-25 02:30:00 +02:00", "2026-10-25T01:30:00Z": "2026-10-25 02:30:00 +01:00"} {
		opened := &form{Values: url.Values{"from": {text}}, display: d}
		require.Equal(t, "2026-10-25T02:30", opened.shownValue(in))
		assert.Equal(t, clock, d.clock(opened.readTime("from")))
		for typed, want := range map[string]string{"2026-10-25T02:30": text, "2026-10-25T04:00": "2026-10-25T03:00:00Z", "": ""} {
			posted := &form{Values: url.Values{"from": {typed}, "from" + exactSuffix: {opened.exactValue(in)}}, display: d}
			posted.keepExactTimes()
			assert.Equal(t, want, instant(posted.readTime("from")))
		}
	}
}

func TestAMergeTakesOthersBindingsButNotTheirEditOfOneThatTheViewerEdited(t *testing.T) {
	catalog, err := locale.Load()
	require.NoError(t, err)
	formOf := func(rows ...bindingRow) *form {
		f := &form{Values: url.Values{"version": {"v"}}, display: &display{Language: catalog.Pick(locale.English), zone: time.UTC}}
		for _, row := range rows {
			row.addTo(f.Values)
		}
		return f
	}
	row := func(queue, key string) bindingRow { return bindingRow{Queue: queue, Key: key} }
	opened, mine := formOf(row("a", "order.*"), row("b", "gone")), formOf(row("a", "order.paid"), row("b", "gone"))
	opened.remember()
	mine.Set(seenField, opened.Get(seenField))
	mine.merge(formOf(row("a", "order.#"), row("c", "new")))
	assert.Equal(t, []bindingRow{row("a", "order.paid"), row("c", "new")}, bindingRows(mine.Values))
	assert.Contains(t, mine.changes, change{"Bindings", none, "order.# → a", "order.paid → a"})
}
