module github.com/reliable-message/rmq/rmq-schedule

go 1.26.0

require (
	github.com/reliable-message/rmq/rmq-api v0.0.0
	github.com/reliable-message/rmq/rmq-runtime v0.0.0
)

require (
	github.com/cenkalti/backoff/v5 v5.0.3 // indirect
	github.com/cloudwego/kitex v0.16.3 // indirect
	github.com/go-co-op/gocron/v2 v2.23.2 // indirect
	github.com/google/uuid v1.6.0 // indirect
	github.com/jonboulle/clockwork v0.5.0 // indirect
	github.com/prometheus/client_golang v1.25.0 // indirect
	github.com/robfig/cron/v3 v3.0.1 // indirect
	github.com/stretchr/testify v1.12.1 // indirect
	go.uber.org/goleak v1.3.0 // indirect
)

replace github.com/reliable-message/rmq/rmq-api => ../rmq-api

replace github.com/reliable-message/rmq/rmq-runtime => ../rmq-runtime
