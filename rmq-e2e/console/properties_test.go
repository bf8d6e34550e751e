package console

import (
	"bytes"
	"compress/gzip"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

func TestPropertiesGoThroughTheAPIAndShowOnTheMessagesPage(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	s.must("PUT /queues/q", object{})
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(`{"total":1250}`))
	require.NoError(t, err)
	require.NoError(t, w.Close())

	want := rmq.Properties{Priority: 7, CorrelationID: "<b>7</b>", ReplyTo: "replies", Type: "order.paid", ContentEncoding: "gzip"}
	message := func(more object) object {
		m := object{"queue": "q", "priority": 7, "correlation_id": "<b>7</b>", "reply_to": "replies", "type": "order.paid", "content_encoding": "gzip"}
		maps.Copy(m, more)
		return m
	}
	s.must("POST /messages", message(object{"id": "packed", "body_base64": packed.Bytes()}))
	s.must("POST /messages", message(object{"body": object{"total": 1}}))
	s.must("POST /batch", object{"items": []object{{"send": message(object{"body": "x"})}}})
	for _, d := range s.receive("q", 3) {
		assert.Equal(t, want, d.Properties)
	}
	assert.Equal(t, want, s.message("packed").Properties)
	assert.Equal(t, want, decode[admin.Exported](s.must("GET /export?id=packed", nil)).Properties)

	page := s.get(s.signInWith(s.Token), "/message?id=packed").is(http.StatusOK)
	for _, text := range []string{"<b>7</b>", "replies", "order.paid", `"total"`, "shown decompressed"} {
		assert.Contains(t, page.text(), text)
	}
	assert.NotContains(t, page.body, "<b>7")

	s.call(s.Token, "POST /messages", message(object{"id": "packed", "body_base64": packed.Bytes(), "priority": 8})).is(http.StatusConflict)
	for text, bad := range map[string]object{
		"priority must be a whole number": {"priority": "high"}, "from 0 to 255": {"priority": 1 << 32}, "reply_to is 256 bytes": {"reply_to": strings.Repeat("r", 256)},
	} {
		bad["body"] = "x"
		assert.Contains(t, s.call(s.Token, "POST /messages", message(bad)).body, text)
	}
}
