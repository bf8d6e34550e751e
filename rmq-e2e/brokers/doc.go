// Package brokers tests RMQ beside those who already use a RabbitMQ: queue types, message properties and permissions.
package brokers
