package spec_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

func TestPropertiesAreCheckedAgainstWhatAMQPCarries(t *testing.T) {
	validate := func(p spec.Properties) error {
		return (&spec.Message{Queue: "q", Body: []byte("x"), Properties: p}).Validate(time.Now())
	}
	longest, tooLong := strings.Repeat("字", 85), strings.Repeat("字", 85)+"x"
	require.NoError(t, validate(spec.Properties{Priority: 255, CorrelationID: longest, ReplyTo: longest, Type: longest, ContentEncoding: longest}))
	require.NoError(t, validate(spec.Properties{ReplyTo: "amq.rabbitmq.reply-to.g1h2"}), "the address that a server was given")
	for p, want := range map[spec.Properties]string{
		{Priority: 256}:                    "INVALID: priority",
		{Priority: -1}:                     "INVALID: priority",
		{CorrelationID: tooLong}:           "TOO_LARGE: correlation_id",
		{ReplyTo: tooLong}:                 "TOO_LARGE: reply_to",
		{Type: tooLong}:                    "TOO_LARGE: type",
		{ContentEncoding: tooLong}:         "TOO_LARGE: content_encoding",
		{Type: "a\r\nHost: b"}:             "INVALID: type",
		{CorrelationID: "\xff"}:            "INVALID: correlation_id",
		{ReplyTo: "amq.rabbitmq.reply-to"}: "INVALID: reply_to",
	} {
		assert.ErrorContains(t, validate(p), want)
	}
}

func TestPropertiesTravelAsHeadersThatNoProducerMayUse(t *testing.T) {
	p, own := spec.Properties{Priority: 9, CorrelationID: "c", ReplyTo: "r", Type: "t", ContentEncoding: "e"}, map[string]string{"type": "mine"}
	joined := spec.JoinProperties(own, p)
	assert.Len(t, own, 1)
	assert.ElementsMatch(t, append(spec.PropertyHeaders(), "type"), slices.Collect(maps.Keys(joined)))
	headers, got, err := spec.CutProperties(joined)
	require.NoError(t, err)
	assert.Equal(t, own, headers)
	assert.Equal(t, p, got)

	for _, name := range spec.PropertyHeaders() {
		m := spec.Message{Queue: "q", Body: []byte("x"), Headers: map[string]string{name: "1"}}
		require.ErrorIs(t, m.Validate(time.Now()), spec.Invalid)
	}
	_, _, err = spec.CutProperties(map[string]string{spec.HeaderPriority: "high"})
	require.ErrorContains(t, err, "priority must be a whole number")
}

func TestAnEncodedBodyIsNotTakenForJSON(t *testing.T) {
	for encoding, want := range map[string]string{"": "application/json", "UTF-8": "application/json", "base64": "application/octet-stream"} {
		assert.Equal(t, want, spec.ContentTypeOf("", spec.Properties{ContentEncoding: encoding}, []byte("1234")), encoding)
	}
}
