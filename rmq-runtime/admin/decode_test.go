package admin_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

func TestEveryFieldOfAReplyReachesItsJSON(t *testing.T) {
	assertKeepsAll(t, admin.DecodeIdentity)
	assertKeepsAll(t, admin.DecodeOverview)
	assertKeepsAll(t, admin.DecodeMessage)
	assertKeepsAll(t, admin.DecodeExported)
	assertKeepsAll(t, admin.DecodeDeadGroups)
	assertKeepsAll(t, admin.DecodeBulkCount)
	assertKeepsAll(t, admin.DecodeJob)
	assertKeepsAll(t, admin.DecodeRole)
	assertKeepsAll(t, admin.DecodeUser)
	assertKeepsAll(t, admin.DecodeCreatedToken)
	assertKeepsAll(t, admin.DecodeAuditEntry)
}

// assertKeepsAll sets the fields of a reply one after another, and expects each to change the JSON.
func assertKeepsAll[Reply, View any](t *testing.T, decode func(*Reply) View) {
	t.Helper()
	reply := new(Reply)
	encode := func() string {
		data, err := json.Marshal(decode(reply))
		require.NoError(t, err)
		return string(data)
	}
	fields := map[string]reflect.Value{}
	collect(fields, fmt.Sprintf("%T", *reply), reflect.ValueOf(reply).Elem())
	for name, field := range fields {
		before := encode()
		setNonZero(field)
		assert.NotEqual(t, before, encode(), "%s is dropped", name)
	}
}

// collect gives each pointer and list in v an entry, and adds the other fields by name.
func collect(fields map[string]reflect.Value, name string, v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			collect(fields, name+"."+field.Name, value)
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		collect(fields, name, v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		collect(fields, name, v.Index(0))
	default:
		fields[name] = v
	}
}

func setNonZero(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString("x")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("x"), reflect.Zero(v.Type().Elem()))
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}
