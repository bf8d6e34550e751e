package checkback

import (
	"encoding/json"
	"math/big"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/outbound"
)

func bodies() map[spec.Answer][]string {
	return map[spec.Answer][]string{
		spec.Yes: {
			`{"code":0,"data":1}`, `{"code":0,"data":"1"}`, `{"code":0,"data":true}`,
			`{"code":"0","data":1}`, `{"code":"0","data":"1"}`, `{"code":0.0,"data":1.0}`,
			" {\r\n \"data\" : 1 , \"msg\": \"成功\", \"code\" : 0 }\n", `{"code":0,"data":1,"more":{"code":5,"data":0}}`,
		},
		spec.No: {
			`{"code":0,"data":0}`, `{"code":0,"data":false}`, `{"code":0,"data":2}`, `{"code":0,"data":-1}`,
			`{"code":0,"data":18446744073709551617}`, `{"code":"0","data":"0"}`, `{"code":0.0,"data":0.0}`,
		},
		spec.Unknown: {
			``, `1`, `true`, `null`, `{}`, `[{"code":0,"data":1}]`, `<html>private</html>`, `{"code":0,"data":1`,
			`{"code":0}`, `{"data":1}`, `{"data":0}`, `{"code":0,"data":null}`, `{"code":null,"data":0}`,
			`{"code":1,"data":1}`, `{"code":500,"data":0}`, `{"code":"1","data":1}`, `{"code":"","data":0}`, `{"code":false,"data":0}`,
			`{"code":0,"data":"01"}`, `{"code":0,"data":"private"}`, `{"code":0,"data":"true"}`, `{"code":0,"data":""}`,
			`{"code":0,"data":1.5}`, `{"code":0,"data":0.5}`, `{"code":0,"data":1e0}`, `{"code":0,"data":10e-1}`,
			`{"code":0,"data":[1]}`, `{"code":0,"data":{}}`, `{"Code":0,"Data":1}`,
			`{"code":0,"data":1,"data":0}`, `{"code":0,"code":0}`, `{"code":0,"data":0}{"code":0,"data":1}`,
		},
	}
}

func TestReplyRule(t *testing.T) {
	t.Parallel()
	for want, bodies := range bodies() {
		for _, body := range bodies {
			answer, detail := readAnswer(outbound.Reply{Status: http.StatusOK, Body: []byte(body)})
			assert.Equal(t, want, answer, body)
			assert.Equal(t, want == spec.Unknown, strings.HasPrefix(detail, "HTTP 200, but "), body)
			assert.NotContains(t, detail, "private")
		}
	}
}

func TestOnlyAWhole2xxReplyDecides(t *testing.T) {
	t.Parallel()
	no := []byte(`{"code":0,"data":0}`)
	for status, want := range map[int]spec.Answer{101: spec.Unknown, 201: spec.No, 299: spec.No, 302: spec.Unknown, 404: spec.Unknown, 503: spec.Unknown} {
		answer, _ := readAnswer(outbound.Reply{Status: status, Body: no})
		assert.Equal(t, want, answer, status)
	}
	answer, _ := readAnswer(outbound.Reply{Status: http.StatusOK, Body: no, Truncated: true})
	assert.Equal(t, spec.Unknown, answer)
}

// A second reading of the body must support every yes and no.
func FuzzReadAnswer(f *testing.F) {
	details := map[string]bool{}
	for _, bodies := range bodies() {
		for _, body := range bodies {
			f.Add([]byte(body))
			_, detail := readAnswer(outbound.Reply{Status: http.StatusOK, Body: []byte(body)})
			details[detail] = true
		}
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		answer, detail := readAnswer(outbound.Reply{Status: http.StatusOK, Body: body})
		require.True(t, details[detail], "the detail is one of a few fixed texts")
		if answer == spec.Unknown {
			return
		}
		var members map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(body, &members))
		number := func(name string) string {
			value, ok := new(big.Rat).SetString(strings.Trim(string(members[name]), `"`))
			require.True(t, ok && value.IsInt(), name)
			return value.RatString()
		}
		require.Equal(t, "0", number("code"))
		data := string(members["data"])
		require.Equal(t, answer == spec.Yes, data == "true" || (data != "false" && number("data") == "1"), data)
	})
}
