module github.com/reliable-message/rmq/rmq-service/integration

go 1.26.0

require (
	github.com/reliable-message/rmq/rmq-api v0.0.0
	github.com/reliable-message/rmq/rmq-e2e v0.0.0
	github.com/reliable-message/rmq/rmq-service v0.0.0
)

replace github.com/reliable-message/rmq/rmq-service => ../

replace github.com/reliable-message/rmq/rmq-api => ../../rmq-api

replace github.com/reliable-message/rmq/rmq-cms => ../../rmq-cms

replace github.com/reliable-message/rmq/rmq-dal => ../../rmq-dal

replace github.com/reliable-message/rmq/rmq-e2e => ../../rmq-e2e

replace github.com/reliable-message/rmq/rmq-runtime => ../../rmq-runtime
