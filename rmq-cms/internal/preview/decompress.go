package preview

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"unicode/utf8"
)

// Decompress returns the start of what a gzip or deflate body holds. That is more than MaxText bytes if there is more
// than a preview shows. Any other body, and one that is damaged, comes back as it is.
func Decompress(body []byte, compression string) (plain []byte, decompressed bool) {
	var from io.Reader
	var err error
	switch compression {
	case "gzip":
		from, err = gzip.NewReader(bytes.NewReader(body))
	case "deflate":
		from, err = zlib.NewReader(bytes.NewReader(body))
	default:
		return body, false
	}
	const limit = MaxText + 2*utf8.UTFMax
	if err == nil {
		plain, err = io.ReadAll(io.LimitReader(from, limit))
	}
	if err != nil || len(plain) == 0 {
		return body, false
	}
	if len(plain) == limit { // half a character would make text look binary
		end := limit - 1
		for end > limit-utf8.UTFMax && !utf8.RuneStart(plain[end]) {
			end--
		}
		plain = plain[:end]
	}
	return plain, true
}
