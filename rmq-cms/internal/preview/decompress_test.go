package preview_test

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-cms/internal/preview"
)

func TestACompressedBodyIsUnpackedOnlyAsFarAsItIsShown(t *testing.T) {
	for compression, newWriter := range map[string]func(io.Writer) io.WriteCloser{
		"gzip":    func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		"deflate": func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
	} {
		for _, text := range []string{`{"a":1}`, strings.Repeat("字", 100_000), "x" + strings.Repeat("字", 100_000)} {
			var body bytes.Buffer
			w := newWriter(&body)
			_, err := io.WriteString(w, text)
			require.NoError(t, err)
			require.NoError(t, w.Close())

			plain, decompressed := preview.Decompress(body.Bytes(), compression)
			require.True(t, decompressed)
			require.Less(t, len(plain), preview.MaxText+10)
			require.Equal(t, preview.Of([]byte(text)), preview.Of(plain))
			require.Equal(t, len(text) > preview.MaxText, preview.Of(plain).Shown < len(plain), "whether it reads as cut")

			damaged := body.Bytes()[:12]
			plain, decompressed = preview.Decompress(damaged, compression)
			require.False(t, decompressed)
			require.Equal(t, damaged, plain)
		}
	}
}
