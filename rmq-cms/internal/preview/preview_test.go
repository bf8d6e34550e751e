package preview_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-cms/internal/preview"
)

func shown(body string) (preview.Preview, string) {
	p := preview.Of([]byte(body))
	var text strings.Builder
	for _, span := range p.Spans {
		text.WriteString(span.Text)
	}
	return p, text.String()
}

func TestJSONKeepsItsNumbersEscapesAndOrder(t *testing.T) {
	p, text := shown(`{"z":9007199254740993,"a":[1.10,1e400,{}],"z":"\u00e9 \"{,:}\\"}`)
	require.Equal(t, preview.JSON, p.Kind)
	//nolint:testifylint // the layout is under test
	require.Equal(t, `{
  "z": 9007199254740993,
  "a": [
    1.10,
    1e400,
    {}
  ],
  "z": "\u00e9 \"{,:}\\"
}`, text)
}

func TestDeepJSONDoesNotExplode(t *testing.T) {
	body := strings.Repeat("[", 9000) + strings.Repeat("]", 9000)
	p, text := shown(body)
	require.Equal(t, preview.JSON, p.Kind)
	require.Less(t, len(text), 40*len(body))
}

func TestBytesThatAPageWouldAlterAreShownInHex(t *testing.T) {
	for body, want := range map[string]string{"a\x00b": "61 00 62", "\xff\xfe": "ff fe", "\x1b[0m": "1b 5b"} {
		p, text := shown(body)
		require.Equal(t, preview.Binary, p.Kind)
		require.Contains(t, text, want)
	}
}

func TestLongTextIsCutBetweenCharacters(t *testing.T) {
	p, text := shown(strings.Repeat("消", preview.MaxText))
	require.Equal(t, preview.Text, p.Kind)
	require.True(t, utf8.ValidString(text))
	require.Len(t, text, p.Shown)
	require.InDelta(t, preview.MaxText, p.Shown, 2)
}
