package rpcserver

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode"

	"github.com/cloudwego/gopkg/protocol/thrift"
	"github.com/cloudwego/kitex/pkg/serviceinfo"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
)

const (
	// maxFieldID lets one uint64 stand for a set of a struct's fields.
	maxFieldID = 63
	// maxDepth bounds the nesting of types, and so the guard's recursion.
	maxDepth = 32
)

// method is what the guard knows of one RPC. It is read off the generated structs, so it cannot
// drift from the decoder.
type method struct {
	name       string
	args       *shape
	info       serviceinfo.MethodInfo
	errorField int // the index of the RmqError in the result struct
}

// shape describes a Thrift type.
type shape struct {
	wire thrift.TType
	// size is what the decoder allocates for a scalar, a struct, or each entry of a container.
	size int

	key, elem *shape  // of a container
	fields    []field // of a struct, by id
	required  uint64  // the ids of the fields that would be nil if left out
}

type field struct {
	name  string // in snake case, as errors spell it
	shape *shape // nil for an id that is not in use
}

func describeMethods(services []Service) (map[string]*method, error) {
	if len(services) == 0 {
		return nil, errors.New("an RPC server needs a service")
	}
	methods := map[string]*method{}
	for _, service := range services {
		handler := reflect.ValueOf(service.Handler) // Kitex would panic on a wrong one, some time later
		if handler.Kind() != reflect.Pointer || handler.IsNil() || !handler.Type().Implements(reflect.TypeOf(service.Info.HandlerType).Elem()) {
			return nil, fmt.Errorf("%T is not a pointer that implements %s", service.Handler, service.Info.ServiceName)
		}
		for name, info := range service.Info.Methods {
			if methods[name] != nil {
				return nil, fmt.Errorf("two services have a method %s", name)
			}
			described, err := describeMethod(name, info)
			if err != nil {
				return nil, fmt.Errorf("method %s: %w", name, err)
			}
			methods[name] = described
		}
	}
	return methods, nil
}

func describeMethod(name string, info serviceinfo.MethodInfo) (*method, error) {
	args, err := describe(reflect.TypeOf(info.NewArgs()), 0)
	if err != nil {
		return nil, err
	}
	for result := range reflect.TypeOf(info.NewResult()).Elem().Fields() {
		if result.Type == reflect.TypeFor[*rmqpb.RmqError]() {
			return &method{name: name, args: args, info: info, errorField: result.Index[0]}, nil
		}
	}
	return nil, errors.New("it must declare that it throws RmqError")
}

// failure returns a result that holds only err.
func (m *method) failure(err *rmqpb.RmqError) thrift.FastCodec {
	result := m.info.NewResult()
	m.setError(result, err)
	return result.(thrift.FastCodec)
}

func (m *method) setError(result any, err *rmqpb.RmqError) {
	fields := reflect.ValueOf(result).Elem()
	fields.SetZero()
	fields.Field(m.errorField).Set(reflect.ValueOf(err))
}

func describe(t reflect.Type, depth int) (*shape, error) {
	if depth > maxDepth {
		return nil, errors.New("recursive types are not supported")
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	s := &shape{size: int(t.Size())}
	var err error
	switch t.Kind() {
	case reflect.Bool:
		s.wire = thrift.BOOL
	case reflect.Int32:
		s.wire = thrift.I32
	case reflect.Int64:
		s.wire = thrift.I64
		if t.PkgPath() != "" { // a typedef is an alias, so a named integer is an enum
			s.wire = thrift.I32
		}
	case reflect.Float64:
		s.wire = thrift.DOUBLE
	case reflect.String:
		s.wire = thrift.STRING
	case reflect.Slice:
		s.wire = thrift.STRING
		if t.Elem().Kind() != reflect.Uint8 {
			s.wire, s.size = thrift.LIST, int(t.Elem().Size())
			s.elem, err = describe(t.Elem(), depth+1)
		}
	case reflect.Map:
		s.wire, s.size = thrift.MAP, int(t.Key().Size()+t.Elem().Size())
		if s.key, err = describe(t.Key(), depth+1); err == nil {
			s.elem, err = describe(t.Elem(), depth+1)
		}
	case reflect.Struct:
		s.wire = thrift.STRUCT
		err = s.describeFields(t, depth+1)
	default:
		err = fmt.Errorf("type %s is not supported", t)
	}
	return s, err
}

// describeFields reads tags such as `thrift:"messageId,4,optional"`.
func (s *shape) describeFields(t reflect.Type, depth int) error {
	for member := range t.Fields() {
		name, rest, _ := strings.Cut(member.Tag.Get("thrift"), ",")
		number, presence, _ := strings.Cut(rest, ",")
		id, err := strconv.Atoi(number)
		if err != nil || id < 0 || id > maxFieldID {
			return fmt.Errorf("%s.%s needs a field id from 0 to %d", t, member.Name, maxFieldID)
		}
		if strings.Contains(member.Tag.Get("frugal"), "set<") {
			return fmt.Errorf("%s.%s: sets are not supported", t, member.Name)
		}
		described, err := describe(member.Type, depth)
		if err != nil {
			return err
		}
		s.fields = append(s.fields, make([]field, max(0, id+1-len(s.fields)))...)
		s.fields[id] = field{name: snakeCase(name), shape: described}
		if presence == "required" || (described.wire == thrift.STRUCT && presence != "optional") {
			s.required |= 1 << id
		}
	}
	return nil
}

func snakeCase(name string) string {
	var snake strings.Builder
	for _, letter := range name {
		if unicode.IsUpper(letter) {
			snake.WriteByte('_')
		}
		snake.WriteRune(unicode.ToLower(letter))
	}
	return snake.String()
}
