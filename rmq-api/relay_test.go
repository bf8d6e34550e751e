package rmq

import (
	"database/sql"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// A row is either refused with a reason, or becomes a request that the service takes and that says the same.
func FuzzOutboxRow(f *testing.F) {
	for _, headers := range []string{"", `{"a":"b"}`, `{"a":1}`, `{"":""}`, `{"a":"\u0000"}`, "null", "[]", "{", "\xff"} {
		f.Add("id", "orders", "", "key", []byte("x"), []byte(headers), "", "")
	}
	for _, millis := range []string{"0", "1000", "-1", "1.5", "soon", "9223372036854775807", "-9223372036854775808", "99999999999999999999"} {
		f.Add("id", "orders", "", "", []byte("x"), []byte{}, millis, "")
		f.Add("id", "", "events", "", []byte("x"), []byte{}, "", millis)
	}
	f.Add("", "orders", "events", "\x00", []byte{}, []byte{}, "1", "1")
	f.Fuzz(func(t *testing.T, id, queue, topic, key string, body, headers []byte, delay, deliverAt string) {
		row := &outboxRow{message: Message{ID: id, Queue: queue, Topic: topic, Key: key, Body: body}}
		row.headers, row.delay, row.deliverAt = string(headers), orNullText(delay), orNullText(deliverAt)
		it := row.parse()
		if row.refusal != nil {
			require.Contains(t, []spec.Code{spec.Invalid, spec.TooLarge}, spec.CodeOf(row.refusal))
			return
		}
		sent := wire.DecodeMessage(it.SaveAndSendMessage)
		require.NoError(t, sent.Validate(time.Now()))
		require.NotEmpty(t, sent.ID, "a row that is sent twice must be recognised")
		require.Equal(t, []string{id, queue, topic, key, string(body)}, []string{sent.ID, sent.Queue, sent.Topic, sent.Key, string(sent.Body)})
		require.Equal(t, row.message.Delay, sent.Delay)
		require.Greater(t, it.size, len(body))
	})
}

func TestHeadersAreNeverAltered(t *testing.T) {
	for text, want := range map[string]string{
		`{"a":"K\u00f6ln"}`: "Köln", `{"a":"\ud83d\uDE00"}`: "😀", `{"a":"\\ud83d"}`: `\ud83d`, `{"a":"\ufffd"}`: "\ufffd",
		"{\"a\":\"K\xf6ln\"}": "", `{"a":"\ud83d"}`: "", `{"a":"\ude00\ud83d"}`: "",
	} {
		var m Message
		require.Equal(t, want == "", parseHeaders(text, &m) != nil, text)
		require.Equal(t, want, m.Headers["a"])
	}
}

func orNullText(text string) sql.NullString { return sql.NullString{String: text, Valid: text != ""} }
