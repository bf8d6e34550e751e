module github.com/reliable-message/rmq/rmq-e2e

go 1.26.0

require (
	github.com/reliable-message/rmq/rmq-api v0.0.0
	github.com/reliable-message/rmq/rmq-cli v0.0.0
	github.com/reliable-message/rmq/rmq-cms v0.0.0
	github.com/reliable-message/rmq/rmq-dal v0.0.0
	github.com/reliable-message/rmq/rmq-runtime v0.0.0
	github.com/reliable-message/rmq/rmq-schedule v0.0.0
	github.com/reliable-message/rmq/rmq-service v0.0.0
)

replace github.com/reliable-message/rmq/rmq-api => ../rmq-api

replace github.com/reliable-message/rmq/rmq-dal => ../rmq-dal

replace github.com/reliable-message/rmq/rmq-runtime => ../rmq-runtime

replace github.com/reliable-message/rmq/rmq-service => ../rmq-service

replace github.com/reliable-message/rmq/rmq-schedule => ../rmq-schedule

replace github.com/reliable-message/rmq/rmq-cms => ../rmq-cms

replace github.com/reliable-message/rmq/rmq-cli => ../rmq-cli
