package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/alecthomas/kong"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const hidden = "[secret]"

// Secret is a setting that prints as "[secret]"; string(s) is its value. It can also come from a file:
// for --db, the one named by RMQ_DB_FILE or by the key db-file.
type Secret string

func (Secret) String() string { return hidden }

// GoString hides the value from %#v.
func (Secret) GoString() string { return hidden }

// MarshalText hides the value from JSON and from logs.
func (Secret) MarshalText() ([]byte, error) { return []byte(hidden), nil }

// Decode implements kong.MapperValue. Kong's own message would quote a value that starts with a dash.
func (s *Secret) Decode(ctx *kong.DecodeContext) error {
	var value string
	if ctx.Scan.PopValueInto("secret", &value) != nil {
		return fmt.Errorf("needs a value; write --%s=VALUE if it starts with a dash", ctx.Value.Name)
	}
	*s = Secret(strings.TrimSpace(value)) // as after the comma of a list, or in a variable made with echo
	return nil
}

// ReadSecret returns a file's one line, without the white space around it.
func ReadSecret(path string) (Secret, error) {
	value, err := readSecretFlag(path, false)
	return Secret(value), err
}

// readSecretFlag returns a file's text as a flag's value. Only a list may have several lines.
func readSecretFlag(path string, isList bool) (string, error) {
	data, err := readFile(path)
	if err != nil {
		return "", err
	}
	text, _, err := transform.String(unicode.BOMOverride(encoding.UTF8Validator), string(data))
	if err != nil || strings.ContainsRune(text, 0) {
		return "", errors.New("the file is not UTF-8 text")
	}
	var lines []string
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	switch {
	case len(lines) == 0:
		return "", errors.New("the file is empty")
	case len(lines) > 1 && !isList:
		return "", fmt.Errorf("the file has %d lines; it must hold the value alone", len(lines))
	}
	return strings.Join(lines, ","), nil
}

// readFile leaves the path out of its error, because people put the secret itself where its path belongs.
func readFile(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read the file: %w", failure.Err)
	}
	return data, err
}
