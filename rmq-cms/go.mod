module github.com/reliable-message/rmq/rmq-cms

go 1.26.0

require (
	github.com/reliable-message/rmq/rmq-api v0.0.0
	github.com/reliable-message/rmq/rmq-runtime v0.0.0
)

replace github.com/reliable-message/rmq/rmq-api => ../rmq-api

replace github.com/reliable-message/rmq/rmq-runtime => ../rmq-runtime
