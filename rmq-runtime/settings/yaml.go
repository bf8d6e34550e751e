package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"
)

var (
	plainKey   = regexp.MustCompile(`^[\pL\pN\pZ_. -]+$`) // a counted repeat of these classes would take a megabyte
	pastedLine = regexp.MustCompile("(?m)^(```|[\\w -]*:?\u00a0)")
)

// MayShowKey reports whether an error may quote an unknown YAML key. A key that is long or has other signs may be a line with a secret, run together.
func MayShowKey(key string) bool {
	return utf8.RuneCountInString(key) <= 40 && plainKey.MatchString(key)
}

// readYAML reads a flat mapping from flag names to values. Underscores may stand for dashes.
func (s *sources) readYAML(path string) error {
	data, err := readFile(path)
	if err != nil {
		return fmt.Errorf("--config %s: %w", path, err)
	}
	if len(bytes.TrimSpace(data)) == 0 { // as a failed export leaves it; the defaults would pick another database
		return fmt.Errorf("--config %s: the file is empty", path)
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); err == nil; {
		var document yaml.Node
		if err = decoder.Decode(&document); err == nil {
			err = s.readMapping(document.Content[0])
		}
	}
	switch pasted := pastedLine.FindIndex(data); {
	case errors.Is(err, io.EOF):
		return nil
	case pasted != nil:
		return fmt.Errorf("%s: line %d has a no-break space or a Markdown fence, as text from a web page may; retype it",
			path, 1+bytes.Count(data[:pasted[0]], []byte("\n")))
	case strings.Contains(err.Error(), "unknown anchor"): // the library would quote the value
		return fmt.Errorf("%s: a value starts with *; put it in quotes", path)
	default:
		return fmt.Errorf("%s: %w", path, err)
	}
}

func (s *sources) readMapping(mapping *yaml.Node) error {
	if mapping.Tag == "!!null" {
		return nil
	}
	if mapping.Kind != yaml.MappingNode {
		return fmt.Errorf(`line %d: write each setting as "name: value"`, mapping.Line)
	}
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		if err := s.readSetting(key.Value, value); err != nil {
			return fmt.Errorf("line %d: %w", key.Line, err)
		}
	}
	return nil
}

func (s *sources) readSetting(key string, node *yaml.Node) error {
	name := strings.ReplaceAll(key, "_", "-")
	secretName, inFile := strings.CutSuffix(name, fileSuffix)
	if inFile = inFile && s.takesFile(secretName); inFile {
		name = secretName
	}
	flag := s.flags[name]
	if flag == nil || name == configFlag || len(flag.Envs) == 0 { // --help and --version are no settings
		if !MayShowKey(key) {
			return errors.New("unknown setting")
		}
		return fmt.Errorf("unknown setting %q", key)
	}
	if _, given := s.values[name]; given {
		return fmt.Errorf("%s is set twice", name)
	}
	value, err := flagText(node, flag.IsSlice() && !inFile)
	if err != nil {
		return fmt.Errorf("%s %w", key, err)
	}
	if inFile {
		if value, err = readSecretFlag(value, flag.IsSlice()); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	s.values[name] = value

	// Kong parses the value again later, when the line is no longer known.
	scanner := kong.ScanFromTokens(kong.Token{Type: kong.FlagValueToken, Value: value})
	if err := flag.Mapper.Decode(&kong.DecodeContext{Value: flag.Value, Scan: scanner}, reflect.New(flag.Target.Type()).Elem()); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

// flagText returns a value as it would be written on the command line. YAML's own types play no
// part, so a token such as 012e3 stays as it is.
func flagText(node *yaml.Node, isList bool) (string, error) {
	switch {
	case node.Kind == yaml.AliasNode:
		return flagText(node.Alias, isList)
	case node.Kind == yaml.ScalarNode && node.Tag == "!!null":
		return "", errors.New("has no value")
	case node.Kind == yaml.ScalarNode && !strings.HasPrefix(node.Tag, "!!"):
		return "", errors.New("starts with !; put the value in quotes")
	case node.Kind == yaml.ScalarNode:
		return node.Value, nil
	case node.Kind != yaml.SequenceNode || !isList:
		return "", errors.New("takes a single value")
	}
	items := make([]string, len(node.Content))
	for i, item := range node.Content {
		var err error
		if items[i], err = flagText(item, false); err != nil {
			return "", err
		}
	}
	return kong.JoinEscaped(items, ','), nil
}
