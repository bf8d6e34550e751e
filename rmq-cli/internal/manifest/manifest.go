// Package manifest reads the YAML file of rmq apply, and works out what applying it would change.
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// MaxBytes is the size of the largest file.
const MaxBytes = 8 << 20

// Token is an API token as a file declares it. What is zero stays as it is.
type Token struct {
	Name      string    `json:"name" yaml:"name"`
	Roles     []string  `json:"roles" yaml:"roles"`
	ExpiresAt time.Time `json:"expires_at,omitzero" yaml:"expires_at"`
	// Secret is drawn at random for a new token that has none.
	Secret string `json:"-" yaml:"secret"`
	// Version is that of the stored token from which a step was planned.
	Version string `json:"-" yaml:"-"`
}

// File is what a file declares.
type File struct {
	Queues    []Item[spec.QueuePatch]
	Topics    []Item[spec.TopicPatch]
	Bindings  []Item[spec.TopicBinding]
	Producers []Item[spec.ProducerPatch]
	Roles     []Item[admin.RolePatch]
	Tokens    []Item[Token]
	// hasBindings is true for a bindings section that is empty, too.
	hasBindings bool
}

// Item is one declaration, with its place in the file.
type Item[T any] struct {
	Value T
	node  *yaml.Node
}

// Read parses a file and fetches its secrets. Their paths are relative to dir.
// An error names its line, and never repeats a secret.
func Read(r io.Reader, dir string) (*File, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("the file is over the limit of %d bytes", MaxBytes)
	}
	file, c := &File{}, &checker{dir: dir, seen: map[visit]bool{}}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && reflect.ValueOf(*file).IsZero():
			return nil, errors.New("the file declares nothing")
		case errors.Is(err, io.EOF):
			return file, nil
		case err != nil:
			return nil, syntaxError(err)
		}
		if err := file.add(c, document.Content[0]); err != nil {
			return nil, err
		}
	}
}

func syntaxError(err error) error {
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	switch {
	case strings.Contains(text, "unknown anchor"): // the library would quote the value
		return errors.New("a value starts with *; put it in quotes")
	case strings.Contains(text, "alphabetic or numeric"):
		return fmt.Errorf("%s; put a value that starts with * or & in quotes", text)
	case strings.Contains(text, "cannot start any token"):
		return fmt.Errorf("%s; indent with spaces and not with tabs, and put a value that starts with @, %% or ` in quotes", text)
	case strings.Contains(text, "UTF-8"):
		return fmt.Errorf("%s; save the file as UTF-8", text)
	}
	return errors.New(text)
}

func (f *File) add(c *checker, root *yaml.Node) (err error) {
	if isNull(root) {
		return nil
	}
	if root.Kind != yaml.MappingNode {
		return lineErrorf(root, `the file must start with a section such as "queues:"`)
	}
	for key, list := range pairs(root) {
		switch key.Value {
		case "queues":
			err = addItems(c, key.Value, list, &f.Queues)
		case "topics":
			err = addItems(c, key.Value, list, &f.Topics)
		case "bindings":
			f.hasBindings, err = true, addItems(c, key.Value, list, &f.Bindings)
		case "producers":
			err = addItems(c, key.Value, list, &f.Producers)
		case "roles":
			err = addItems(c, key.Value, list, &f.Roles)
		case "tokens":
			err = addItems(c, key.Value, list, &f.Tokens)
		default:
			if !strings.HasPrefix(key.Value, "x-") { // a place for anchors
				err = unknownKey(key, []string{"queues", "topics", "bindings", "producers", "roles", "tokens"})
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func addItems[T any](c *checker, section string, list *yaml.Node, items *[]Item[T]) error {
	if list = target(list); isNull(list) {
		return nil
	}
	if err := c.check(section, list, reflect.TypeFor[[]T]()); err != nil {
		return err
	}
	var values []T
	if err := list.Decode(&values); err != nil {
		return syntaxError(err)
	}
	for i, value := range values {
		*items = append(*items, Item[T]{Value: value, node: list.Content[i]})
	}
	return nil
}

var pathStep = regexp.MustCompile(`[^.\[\]]+`)

// fault adds to err the line of the field that it names, or else the item's.
func (i Item[T]) fault(kind, name string, err error) error {
	node, message := i.node, err.Error()
	if e, ok := errors.AsType[*spec.Error](err); ok {
		message = e.Message
		for _, step := range pathStep.FindAllString(e.Field, -1) {
			node = child(node, step)
		}
	}
	return lineErrorf(node, "%s %.120q: %s", kind, name, message)
}

// child returns the node at a key or an index, or else node itself.
func child(node *yaml.Node, step string) *yaml.Node {
	if index, err := strconv.Atoi(step); err == nil && node.Kind == yaml.SequenceNode && index < len(node.Content) {
		return node.Content[index]
	}
	for key, value := range pairs(node) {
		if key.Value == step {
			return value
		}
	}
	return node
}
