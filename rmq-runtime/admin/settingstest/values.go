package settingstest

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Values holds settings as text, by their dotted names in the HTTP API. A list has a text for each entry,
// and a map has "name=value" for each.
type Values map[string][]string

// Values returns the settings that the example gives.
func (e Example) Values() Values {
	values := valuesOf(e.Settings)
	maps.DeleteFunc(values, func(_ string, texts []string) bool { return texts == nil })
	return values
}

// IsSecret reports whether a setting is one that is never read back.
func IsSecret(name string) bool {
	return strings.HasSuffix(name, ".secret") || strings.HasSuffix(name, ".secret_headers")
}

// AssertRead checks that settings which were read back have the example's values, apart from its secrets.
func (e Example) AssertRead(t *testing.T, settings any) {
	t.Helper()
	read := valuesOf(settings)
	for name, want := range e.Values() {
		if IsSecret(name) {
			want = nil
		}
		assert.Equal(t, want, read[name], "%s as it was read back", name)
	}
}

// valuesOf has an entry for every field of settings. That of a zero field is nil.
func valuesOf(settings any) Values {
	values := Values{}
	values.add("", reflect.ValueOf(settings))
	return values
}

func (values Values) add(name string, v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			values.add(nameOf(name, field), value)
		}
	case reflect.Pointer:
		if v.IsNil() {
			v = reflect.New(v.Type().Elem())
		}
		values.add(name, v.Elem())
	case reflect.Slice:
		values.add(name, reflect.Zero(v.Type().Elem())) // The list may be empty, and its fields still count.
		for _, entry := range v.Seq2() {
			values.add(name, entry)
		}
	default:
		values[name] = append(values[name], textsOf(v)...)
	}
}

func textsOf(v reflect.Value) (texts []string) {
	switch {
	case v.IsZero():
		return nil
	case v.Kind() != reflect.Map:
		return []string{fmt.Sprint(v)}
	}
	for key, entry := range v.Seq2() {
		texts = append(texts, fmt.Sprintf("%v=%v", key, entry))
	}
	slices.Sort(texts)
	return texts
}

// nameOf falls back on the Go name, so that a field which JSON leaves out is not overlooked.
func nameOf(parent string, field reflect.StructField) string {
	if field.Anonymous {
		return parent
	}
	tag, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return strings.TrimPrefix(parent+"."+cmp.Or(strings.TrimPrefix(tag, "-"), field.Name), ".")
}
