package manifest

import (
	"encoding"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/settings"
)

// checker holds nodes against the types that they will be decoded into. The library's own decoding would
// drop a fraction, take a forgotten value for none, and give some errors no line. On its way the checker
// turns secret_file and secret_env into secret, and a secret header's source into its value.
type checker struct {
	dir  string
	seen map[visit]bool // aliases lead to a node many times
}

type visit struct {
	node *yaml.Node
	as   reflect.Type
}

func (c *checker) check(name string, node *yaml.Node, t reflect.Type) error {
	if node = target(node); c.seen[visit{node, t}] {
		return nil
	}
	c.seen[visit{node, t}] = true
	switch {
	case isNull(node):
		return lineErrorf(node, `%s has no value; a value that starts with # needs quotes`, name)
	case !strings.HasPrefix(node.Tag, "!!"):
		return lineErrorf(node, "%s starts with !; put the value in quotes", name)
	case t.Kind() == reflect.Pointer:
		return c.check(name, node, t.Elem())
	case t.Kind() == reflect.Slice:
		return c.checkList(name, node, t)
	case t.Kind() == reflect.Map, t.Kind() == reflect.Struct && t != reflect.TypeFor[time.Time]():
		return c.checkMapping(name, node, t)
	}
	return checkScalar(name, node, t)
}

func (c *checker) checkList(name string, node *yaml.Node, t reflect.Type) error {
	if node.Kind != yaml.SequenceNode {
		return lineErrorf(node, `%s must be a list: [a, b], or lines that start with "- "`, name)
	}
	for _, item := range node.Content {
		if err := c.check("an entry of "+name, item, t.Elem()); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) checkMapping(name string, node *yaml.Node, t reflect.Type) error {
	switch {
	case node.Kind != yaml.MappingNode:
		return lineErrorf(node, `%s must hold "key: value" lines, with a plain colon and a space after each key`, name)
	case len(node.Content) > 2*spec.MaxHeaders:
		return lineErrorf(node, "%s has %d keys; the limit is %d", name, len(node.Content)/2, spec.MaxHeaders)
	}
	fields, given := fieldsOf(t), map[string]bool{}
	for key, value := range pairs(node) {
		if key.Tag == "!!merge" {
			if err := c.checkMerge(name, value, t); err != nil {
				return err
			}
			continue
		}
		if fields["secret"] != nil {
			if err := c.fetchSecret(key, value); err != nil {
				return err
			}
		}
		field := fields[key.Value]
		if t.Kind() == reflect.Map && key.Kind == yaml.ScalarNode && !isNull(key) {
			field = t.Elem()
		}
		if t == reflect.TypeFor[spec.SecretHeaders]() {
			fetched, err := c.fetchHeader(key, target(value))
			if err != nil {
				return err
			}
			node.Content[slices.Index(node.Content, value)], value = fetched, fetched // an alias may lead to the old node
		}
		switch {
		case field == nil:
			return unknownKey(key, slices.Sorted(maps.Keys(fields)))
		case given[key.Value]:
			return lineErrorf(key, `%.40q is set twice; is a "- " missing?`, key.Value)
		}
		given[key.Value] = true
		if err := c.check(key.Value, value, field); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) checkMerge(name string, value *yaml.Node, t reflect.Type) error {
	if value.Kind == yaml.SequenceNode {
		t = reflect.SliceOf(t)
	}
	return c.check(name, value, t)
}

func checkScalar(name string, node *yaml.Node, t reflect.Type) error {
	if node.Kind != yaml.ScalarNode {
		return lineErrorf(node, "%s takes a single value; one that starts with { or [ needs quotes", name)
	}
	if name == "description" {
		node.Value = strings.TrimSpace(node.Value) // a block that starts with > or | ends with a newline
	}
	value, want := reflect.New(t).Interface(), ""
	switch text, isText := value.(encoding.TextUnmarshaler); {
	case t == reflect.TypeFor[time.Time]():
		node.Value = strings.Replace(node.Value, " ", "T", 1) // RFC 3339 allows either
		if text.UnmarshalText([]byte(node.Value)) != nil {
			want = "a time with its zone, such as 2030-01-31T15:04:05+08:00"
		}
	case isText:
		if err := text.UnmarshalText([]byte(node.Value)); err != nil {
			return lineErrorf(node, "%s: %v", name, err)
		}
	case t.Kind() == reflect.Bool && node.Decode(value) != nil:
		want = "true or false, without quotes"
	case t.Kind() == reflect.Int && (!wholeNumber.MatchString(node.Value) || node.Decode(value) != nil):
		want = "a whole number, without quotes or a leading zero"
	case t.Kind() == reflect.Float64 && (octal.MatchString(node.Value) || node.Decode(value) != nil):
		want = "a number such as 100 or 0.5, without quotes or a leading zero"
	}
	if want != "" {
		return lineErrorf(node, "%s is %.40q; it must be %s", name, node.Value, want)
	}
	return nil
}

var (
	wholeNumber = regexp.MustCompile(`^[-+]?(0|[1-9][0-9_]*)$`)
	octal       = regexp.MustCompile(`^[-+]?0[0-9]`)
	placeholder = regexp.MustCompile(`^\$(\{.*\}|[A-Z_][A-Z0-9_]*)$`)
	// placeholderWithin also finds the one in "Bearer ${TOKEN}".
	placeholderWithin = regexp.MustCompile(`\$\{.*\}|(^| )\$[A-Z_][A-Z0-9_]*$`)
)

// fetchSecret rewrites a secret_file or secret_env pair as the secret that it stands for.
// Its errors leave out the value, because people put the secret itself there.
func (c *checker) fetchSecret(key, value *yaml.Node) error {
	var secret string
	source := target(value).Value
	switch key.Value {
	case "secret_env":
		if secret = strings.TrimSpace(os.Getenv(source)); secret == "" {
			return lineErrorf(key, "the variable that secret_env names is not set, or is empty")
		}
	case "secret_file":
		if !filepath.IsAbs(source) {
			source = filepath.Join(c.dir, source)
		}
		read, err := settings.ReadSecret(source)
		if err != nil {
			return lineErrorf(key, "secret_file: %v", err)
		}
		secret = string(read)
	case "secret":
		if placeholder.MatchString(source) {
			return lineErrorf(key, `variables are not expanded here; write "secret_env: NAME"`)
		}
		return nil
	default:
		return nil
	}
	key.Value = "secret"
	*value = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: secret, Line: value.Line}
	return nil
}

// headerSource is the long way to write a secret header's value.
type headerSource struct {
	Secret string `yaml:"secret"`
}

// fetchHeader returns the secret for which the value of a secret header stands, such as {secret_env: NAME}.
// Its errors leave out the key too, which may be a name and a value run together.
func (c *checker) fetchHeader(key, source *yaml.Node) (*yaml.Node, error) {
	const name = "a secret header"
	if source.Kind != yaml.MappingNode {
		if placeholderWithin.MatchString(source.Value) {
			return nil, lineErrorf(key, `variables are not expanded here; write "{secret_env: NAME}", for a variable that holds the whole value`)
		}
		return source, c.check(name, source, reflect.TypeFor[string]())
	}
	if err := c.check(name, source, reflect.TypeFor[headerSource]()); err != nil {
		return nil, err
	}
	var header headerSource
	if err := source.Decode(&header); err != nil {
		return nil, syntaxError(err)
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: header.Secret, Line: source.Line}, nil
}

// fieldsOf returns a struct's types by key, with the two other ways to give a secret.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	if t.Kind() != reflect.Struct {
		return fields
	}
	for _, field := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); key != "" && key != "-" {
			fields[key] = field.Type
		}
	}
	if secret := fields["secret"]; secret != nil {
		fields["secret_file"], fields["secret_env"] = secret, secret
	}
	return fields
}

func unknownKey(key *yaml.Node, known []string) error {
	shown := ""
	if settings.MayShowKey(key.Value) {
		shown = fmt.Sprintf(" %q", key.Value)
	}
	return lineErrorf(key, "unknown key%s; the keys here are %s", shown, strings.Join(known, ", "))
}

func lineErrorf(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", node.Line, fmt.Sprintf(format, args...))
}

func isNull(node *yaml.Node) bool { return node.Tag == "!!null" }

func target(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// pairs yields the keys and values of a mapping, and nothing of any other node.
func pairs(node *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
			if !yield(node.Content[i], node.Content[i+1]) {
				return
			}
		}
	}
}
