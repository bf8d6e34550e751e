package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/alecthomas/kong"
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
	*s = Secret(value)
	return nil
}

// ReadSecret returns a file's text without the white space around it. An empty file is an error.
func ReadSecret(path string) (Secret, error) {
	data, err := readFile(path)
	if err != nil {
		return "", err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return "", fmt.Errorf("cannot decode the file: %w", err)
	}
	if text = strings.TrimSpace(text); text == "" {
		return "", errors.New("the file is empty")
	}
	return Secret(text), nil
}

// readFile leaves the path out of its error, because people put the secret itself where its path belongs.
func readFile(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read the file: %w", failure.Err)
	}
	return data, err
}
