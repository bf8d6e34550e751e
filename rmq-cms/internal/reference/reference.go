// Package reference turns the API's OpenAPI description into what a page for people shows.
package reference

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
)

// API is the routes by subject, and the objects that they name.
type API struct {
	Groups  []Group
	Objects []Object
}

// Group is the routes whose paths start with one word.
type Group struct {
	Name   string
	Routes []Route
}

// Route is one method and path. Body and Reply have no text if there is none.
type Route struct {
	ID, Method, Path, Summary, Description string
	Public                                 bool
	Parameters, BodyFields                 []Field
	Body, Reply                            Type
}

// Object is a JSON object with known fields.
type Object struct {
	Name   string
	Fields []Field
}

// Field is a parameter, or a field of an object.
type Field struct {
	Name, Description string
	Type              Type
	Required          bool
}

// Type words a schema. Object names the one that it is, or that it is a list or a map of.
type Type struct{ Text, Object string }

// Of reads a description.
func Of(description *huma.OpenAPI) (api API) {
	objects, groups := description.Components.Schemas.Map(), map[string][]Route{}
	for _, name := range slices.Sorted(maps.Keys(description.Paths)) {
		p := description.Paths[name]
		for _, op := range []*huma.Operation{p.Get, p.Post, p.Put, p.Patch, p.Delete} {
			if op != nil {
				groups[op.Tags[0]] = append(groups[op.Tags[0]], routeOf(op, objects))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		api.Groups = append(api.Groups, Group{name, groups[name]})
	}
	// A newcomer looks first for how to send.
	slices.SortStableFunc(api.Groups, func(a, b Group) int {
		first := []string{"batch", "topics", "queues", "messages"}
		return slices.Index(first, b.Name) - slices.Index(first, a.Name)
	})
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		api.Objects = append(api.Objects, Object{name, fieldsOf(objects[name])})
	}
	return api
}

func routeOf(op *huma.Operation, objects map[string]*huma.Schema) Route {
	r := Route{ID: op.OperationID, Method: op.Method, Path: op.Path, Summary: op.Summary, Description: op.Description, Public: op.Security != nil}
	r.Parameters = slice.Map(op.Parameters, func(p *huma.Param) Field {
		return Field{Name: p.Name, Description: p.Description, Type: typeOf(p.Schema), Required: p.Required}
	})
	if op.RequestBody != nil {
		if r.Body = contentType(op.RequestBody.Content); r.Body.Text == r.Body.Object && objects[r.Body.Object] != nil {
			r.BodyFields = fieldsOf(objects[r.Body.Object])
		}
	}
	if reply := op.Responses["200"]; reply != nil {
		r.Reply = contentType(reply.Content)
	}
	return r
}

func contentType(content map[string]*huma.MediaType) (t Type) {
	for _, name := range slices.Sorted(maps.Keys(content)) {
		if t = typeOf(content[name].Schema); name != "application/json" {
			t.Text += " (" + name + ")"
		}
	}
	return t
}

func fieldsOf(object *huma.Schema) []Field {
	return slice.Map(slices.Sorted(maps.Keys(object.Properties)), func(name string) Field {
		s := object.Properties[name]
		return Field{Name: name, Description: s.Description, Type: typeOf(s), Required: slices.Contains(object.Required, name)}
	})
}

func typeOf(s *huma.Schema) Type {
	s = cmp.Or(s, &huma.Schema{})
	values, _ := s.AdditionalProperties.(*huma.Schema)
	switch {
	case s.Ref != "":
		return Type{Text: path.Base(s.Ref), Object: path.Base(s.Ref)}
	case s.Items != nil:
		item := typeOf(s.Items)
		return Type{Text: "list of " + item.Text, Object: item.Object}
	case values != nil:
		value := typeOf(values)
		return Type{Text: "map of " + value.Text, Object: value.Object}
	case len(s.Enum) > 0:
		return Type{Text: strings.ReplaceAll(strings.Trim(fmt.Sprint(s.Enum), "[]"), " ", " | ")}
	case s.Format == "date-time":
		return Type{Text: "time (RFC 3339)"}
	case s.PatternDescription != "":
		return Type{Text: s.PatternDescription}
	}
	return Type{Text: cmp.Or(s.Type, "any JSON")}
}
