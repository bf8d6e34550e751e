// Package consumer tests the SDK's consumer against the built service, on the usual RabbitMQ and on RabbitMQ 4.
package consumer
