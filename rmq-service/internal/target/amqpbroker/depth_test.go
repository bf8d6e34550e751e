package amqpbroker_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/target/amqpbroker"
	"github.com/reliable-message/rmq/rmq-service/internal/target/exchange"
	"github.com/reliable-message/rmq/rmq-service/internal/target/rabbitmq"
)

// scriptedBroker gives its readings in turn, and the last one for ever.
type scriptedBroker struct {
	amqpbroker.Broker
	readings []amqpbroker.Depth
	err      error
	// created replaces the readings once the queue has been ensured.
	created []amqpbroker.Depth
	asked   string
	version string
}

func (b *scriptedBroker) Inspect(_ context.Context, queue string) (amqpbroker.Depth, error) {
	b.asked = queue
	depth := b.readings[0]
	if len(b.readings) > 1 {
		b.readings = b.readings[1:]
	}
	return depth, b.err
}

func (b *scriptedBroker) Ensure(context.Context, string, *spec.Target) error {
	if b.created == nil {
		return errors.New("ACCESS_REFUSED")
	}
	b.readings = b.created
	return nil
}

func TestZeroIsBelievedOnlyWhenRepeated(t *testing.T) {
	type depths = []amqpbroker.Depth
	zero, some, doubtful, missing := amqpbroker.Depth{}, amqpbroker.Depth{Ready: 5}, amqpbroker.Depth{Doubtful: true}, amqpbroker.Depth{Missing: true}
	for name, test := range map[string]struct {
		broker scriptedBroker
		empty  bool
		err    string
	}{
		"a backlog":                     {broker: scriptedBroker{readings: depths{some}}},
		"zeros":                         {broker: scriptedBroker{readings: depths{zero}}, empty: true},
		"two zeros before a backlog":    {broker: scriptedBroker{readings: depths{zero, zero, some}}},
		"zeros around a slow one":       {broker: scriptedBroker{readings: depths{zero, zero, doubtful, zero, zero, some}}},
		"zeros after a slow one":        {broker: scriptedBroker{readings: depths{doubtful, zero}}, empty: true},
		"a queue that stays slow":       {broker: scriptedBroker{readings: depths{doubtful}}, err: "too slow"},
		"a broker that is down":         {broker: scriptedBroker{readings: depths{zero}, err: errors.New("refused")}, err: "refused"},
		"a deleted queue":               {broker: scriptedBroker{readings: depths{missing}, created: depths{zero}}, empty: true},
		"one that is being refilled":    {broker: scriptedBroker{readings: depths{missing}, created: depths{some}}},
		"one that cannot be made again": {broker: scriptedBroker{readings: depths{missing}}, empty: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			depth, err := rabbitmq.Target{Base: &amqpbroker.Base{Broker: &test.broker}}.Backlog(t.Context(), &spec.Queue{Name: "q"})
			assert.Equal(t, test.empty, depth == 0 && err == nil, name)
			if test.err == "" {
				assert.NoError(t, err, name)
			} else {
				assert.ErrorContains(t, err, test.err, name)
			}
		})
	}
}

func TestTheQueueBehindAnExchangeIsAskedAndNeverCreated(t *testing.T) {
	broker := &scriptedBroker{readings: []amqpbroker.Depth{{Missing: true}}, created: []amqpbroker.Depth{{}}}
	_, err := exchange.Target{Base: &amqpbroker.Base{Broker: broker}}.Backlog(t.Context(), &spec.Queue{Name: "q", Target: spec.Target{Exchange: "e", Queue: "behind"}})
	assert.ErrorContains(t, err, `target.queue "behind" does not exist`)
	assert.Equal(t, "behind", broker.asked)
	assert.True(t, broker.readings[0].Missing)
}

func (b *scriptedBroker) Version() string { return b.version }

func TestAQuorumQueuesOrderDependsOnTheBrokersVersion(t *testing.T) {
	for version, want := range map[string]dal.Priorities{
		"3.10.8": {}, "3.13.7": {}, "4.2.5": {Interleaved: true}, "4.3.0": {Default: 4}, "4.10.1": {Default: 4}, "5.0.0": {Default: 4}, "": {Default: 4, Interleaved: true},
	} {
		base := &amqpbroker.Base{Broker: &scriptedBroker{version: version}}
		assert.Equal(t, want, base.Priorities(&spec.Queue{}), version)
		assert.Zero(t, base.Priorities(&spec.Queue{Target: spec.Target{QueueType: spec.QueueClassic}}), version)
	}
}
