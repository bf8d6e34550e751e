module github.com/reliable-message/rmq/rmq-service

go 1.26.0

require (
	github.com/reliable-message/rmq/rmq-api v0.0.0
	github.com/reliable-message/rmq/rmq-dal v0.0.0
	github.com/reliable-message/rmq/rmq-runtime v0.0.0
)

replace github.com/reliable-message/rmq/rmq-api => ../rmq-api

replace github.com/reliable-message/rmq/rmq-dal => ../rmq-dal

replace github.com/reliable-message/rmq/rmq-runtime => ../rmq-runtime
