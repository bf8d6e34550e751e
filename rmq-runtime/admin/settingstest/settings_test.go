package settingstest

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// A value that equals the default would arrive even if it were dropped on the way.
func TestAnExampleGivesEachSettingAValueOtherThanItsDefault(t *testing.T) {
	// Only the defaults count here, so it does not matter that these are not valid.
	queue, _ := spec.Queue{}.Resolve(nil, true)
	topic, _ := spec.Topic{}.Resolve(nil)
	producer, _ := spec.Producer{}.Resolve(nil)
	for kind, defaults := range map[string]Values{"queue": valuesOf(queue), "topic": valuesOf(topic), "producer": valuesOf(producer)} {
		for name, byDefault := range defaults {
			if slices.Contains([]string{
				"version", "has_secret", "standard_secret", "secret_header_names", "generate_secret", "remove_secret", "remove_secret_headers",
				"previous_secret", "has_previous_secret", "remove_previous_secret", "hidden_bindings",
			}, name[strings.LastIndex(name, ".")+1:]) {
				continue // These tell about the settings, or act on them.
			}
			assert.True(t, slices.ContainsFunc(examples(), func(e Example) bool {
				given := e.Values()[name]
				return e.Kind == kind && given != nil && !slices.Equal(given, byDefault)
			}), "no example of a %s sets %s; add it in examples.go", kind, name)
		}
	}
}

func TestEachKindOfTargetHasAnExample(t *testing.T) {
	for _, kind := range TargetKinds() {
		assert.True(t, slices.ContainsFunc(examples(), func(e Example) bool { return slices.Contains(e.Values()["target.kind"], kind) }),
			"no example has the target %s; add one in examples.go", kind)
	}
}

func TestEverySettingSurvivesTheWire(t *testing.T) {
	Each(t, func(t *testing.T, e Example, service *Service) {
		switch settings := e.Settings.(type) {
		case spec.Queue:
			reply, err := service.DeclareQueue(t.Context(), sent(t, wire.EncodeQueuePatch("", settings.Patch())))
			require.NoError(t, err)
			e.AssertRead(t, wire.DecodeQueue(sent(t, reply)))
		case spec.Topic:
			reply, err := service.DeclareTopic(t.Context(), sent(t, wire.EncodeTopicPatch("", settings.Patch())))
			require.NoError(t, err)
			e.AssertRead(t, wire.DecodeTopic(sent(t, reply)))
		case spec.Producer:
			reply, err := service.DeclareProducer(t.Context(), sent(t, wire.EncodeProducerPatch("", settings.Patch())))
			require.NoError(t, err)
			e.AssertRead(t, wire.DecodeProducer(sent(t, reply)))
		}
		service.AssertStored(t, e)
	})
}

// sent returns a Thrift struct as its receiver has it.
func sent[T any, Struct interface {
	*T
	BLength() int
	FastWrite([]byte) int
	FastRead([]byte) (int, error)
}](t *testing.T, value Struct) Struct {
	t.Helper()
	data, received := make([]byte, value.BLength()), Struct(new(T))
	value.FastWrite(data)
	_, err := received.FastRead(data)
	require.NoError(t, err)
	return received
}
