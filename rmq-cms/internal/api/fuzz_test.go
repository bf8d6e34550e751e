package api

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// A request is refused with a code that blames the caller, or its text arrives unaltered.
func FuzzMessageJSON(f *testing.F) {
	for _, seed := range []string{
		`{"queue":"q","body":"\ud83d\udcb8","id":"a\\ud800","headers":{"a":"b"},"delay":"90s"}`, `{"body":"\ud800\u0041"}`, `{"id":"\udc00"}`,
		`{"body":{"a":[1.0]},"deliver_at":"2030-01-02T15:04:05Z"}`, `{"body_base64":"AP8="}`, `{"items":[{"body":1},[]]}`, `{} {}`, "{\"key\":\"\xff\"}", `"\ud83d\`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		refused := func(err error) bool {
			if err != nil {
				require.Contains(t, []spec.Code{spec.Invalid, spec.TooLarge}, spec.CodeOf(err))
			}
			return err != nil
		}
		if refused(checkText(data)) {
			return
		}
		if _, err := decode[struct{ Items rawItems }](data); !refused(err) {
			require.True(t, json.Valid(data))
		}
		in, err := decode[newMessage](data)
		if refused(err) {
			return
		}
		require.True(t, json.Valid(data))
		m, err := in.message()
		if refused(err) || in.BodyBase64 != "" || strings.Contains(strings.ToLower(string(data)), "fffd") || bytes.ContainsRune(data, '\ufffd') {
			return
		}
		require.NotContains(t, m.ID+m.Key+m.Queue+string(m.Body), "\ufffd")
	})
}
