package rpcserver

import (
	"context"
	"log/slog"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/cloudwego/gopkg/protocol/thrift"
	"github.com/cloudwego/kitex/pkg/endpoint"
	"github.com/cloudwego/kitex/server"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb/rmqservice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb/adminservice"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb/scheduleservice"
)

func allMethods(t testing.TB) map[string]*method {
	t.Helper()
	methods, err := describeMethods([]Service{
		{rmqservice.NewServiceInfo(), &handler{}},
		{scheduleservice.NewServiceInfo(), &handler{}},
		{adminservice.NewServiceInfo(), &struct{ adminpb.AdminService }{}},
	})
	require.NoError(t, err)
	return methods
}

// fullArgs encodes a method's arguments with every field set.
func fullArgs(m *method) []byte {
	args := m.info.NewArgs()
	fill(reflect.ValueOf(args).Elem())
	return thrift.FastMarshal(args.(thrift.FastCodec))
}

func fill(v reflect.Value) {
	filled := func(t reflect.Type) reflect.Value {
		v := reflect.New(t).Elem()
		fill(v)
		return v
	}
	switch t := v.Type(); t.Kind() {
	case reflect.Pointer:
		v.Set(filled(t.Elem()).Addr())
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i))
		}
	case reflect.Slice:
		v.Set(reflect.Append(v, filled(t.Elem()), filled(t.Elem())))
	case reflect.Map:
		v.Set(reflect.MakeMap(t))
		v.SetMapIndex(filled(t.Key()), filled(t.Elem()))
	case reflect.String:
		v.SetString("text")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(t))
	}
}

func TestEveryFieldOfEveryMethodPassesAndNoShorterRequestDoes(t *testing.T) {
	t.Parallel()
	for name, m := range allMethods(t) {
		args := fullArgs(m)
		_, err := inspect(args, m.args)
		require.NoError(t, err, name)
		for length := range args {
			_, err := inspect(args[:length], m.args)
			require.ErrorIs(t, err, spec.Invalid, name)
		}
	}
}

// It measures the whole process, so it does not run in parallel.
func TestInspectDoesNotAllocate(t *testing.T) {
	batch := allMethods(t)["batch"]
	args := fullArgs(batch)
	require.Zero(t, testing.AllocsPerRun(100, func() { _, _ = inspect(args, batch.args) }))
}

// Whatever inspect passes, the generated decoder reads to the same end, within the cost that was charged.
func FuzzInspect(f *testing.F) {
	methods := allMethods(f)
	names := slices.Sorted(maps.Keys(methods))
	for i, name := range names {
		f.Add(uint8(i), fullArgs(methods[name]))
	}
	for _, bad := range badRequests() {
		f.Add(uint8(slices.Index(names, bad.method)), bad.args)
	}
	f.Fuzz(func(t *testing.T, choice uint8, data []byte) {
		m := methods[names[int(choice)%len(names)]]
		cost, err := inspect(data, m.args)
		if err != nil {
			require.Contains(t, []spec.Code{spec.Invalid, spec.TooLarge}, spec.CodeOf(err))
			return
		}
		args := m.info.NewArgs().(thrift.FastCodec)
		read, err := args.FastRead(data)
		require.NoError(t, err)
		require.Equal(t, len(data), read)
		require.False(t, reflect.ValueOf(args).Elem().Field(0).IsNil())

		// Other goroutines allocate too, so one measurement within the bound is enough.
		bound, allocated := uint64(2*cost+256), uint64(0)
		for range 10 {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, _ = args.FastRead(data)
			runtime.ReadMemStats(&after)
			if allocated = after.TotalAlloc - before.TotalAlloc; allocated <= bound {
				break
			}
		}
		require.LessOrEqual(t, allocated, bound)
	})
}

// No bytes make a connection panic, hang, or keep a part of the budget.
func FuzzConnection(f *testing.F) {
	for _, data := range foreignBytes() {
		f.Add(data)
	}
	batch := call("batch", fullArgs(allMethods(f)["batch"]))
	f.Add(batch)
	f.Add(slices.Concat(withLength(batch), sendOf(smallFrame)))
	f.Add(withTTHeader(16, batch))
	f.Add(withTTHeader(16, withLength(batch)))

	var errorsLogged errorCounter
	answerAll := server.WithMiddleware(func(endpoint.Endpoint) endpoint.Endpoint {
		return func(context.Context, any, any) error { return spec.NotFound.Errorf("decoded") }
	})
	fixture := start(f, Config{Logger: slog.New(&errorsLogged), Options: []server.Option{answerAll}}, handler{})
	f.Fuzz(func(t *testing.T, data []byte) {
		fixture.exchange(t, data)
		require.Zero(t, errorsLogged.count.Load())
		require.Zero(t, fixture.budget.Used())
	})
}

type errorCounter struct {
	slog.Handler

	count atomic.Int64
}

func (*errorCounter) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelError
}

func (e *errorCounter) Handle(context.Context, slog.Record) error {
	e.count.Add(1)
	return nil
}
