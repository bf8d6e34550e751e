package service

import (
	"fmt"
	"log/slog"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/outbound"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
	"github.com/reliable-message/rmq/rmq-service/internal/target/amqpbroker"
	"github.com/reliable-message/rmq/rmq-service/internal/target/exchange"
	"github.com/reliable-message/rmq/rmq-service/internal/target/pull"
	"github.com/reliable-message/rmq/rmq-service/internal/target/rabbitmq"
	"github.com/reliable-message/rmq/rmq-service/internal/target/webhook"
)

// newTargets registers each kind of target.
func newTargets(broker *amqpbroker.Base, webhooks outbound.Config) target.Set {
	return target.Set{
		spec.RabbitMQ: rabbitmq.Target{Base: broker},
		spec.Exchange: exchange.Target{Base: broker},
		spec.Webhook:  webhook.New(webhooks),
		spec.Pull:     pull.Target{},
	}
}

// connectBroker returns nil if the settings name no broker.
func connectBroker(settings Settings, logger *slog.Logger) (broker *amqpbroker.Publisher, err error) {
	config := amqpbroker.Config{Logger: logger}
	for _, url := range settings.AMQP {
		config.URLs = append(config.URLs, string(url))
	}
	if config.TLS, err = settings.AMQPTLS.Config("amqp-tls-"); err != nil || len(config.URLs) == 0 {
		return nil, err
	}
	if broker, err = amqpbroker.New(config); err != nil {
		return nil, fmt.Errorf("--amqp: %w", err)
	}
	return broker, nil
}
