module github.com/reliable-message/rmq/rmq-runtime

go 1.26.0

require github.com/reliable-message/rmq/rmq-api v0.0.0

require (
	github.com/alecthomas/kong v1.17.0 // indirect
	github.com/cloudwego/gopkg v0.2.0 // indirect
	github.com/cloudwego/kitex v0.16.3 // indirect
	github.com/prometheus/client_golang v1.25.0 // indirect
	github.com/stretchr/testify v1.12.1 // indirect
	go.uber.org/goleak v1.3.0 // indirect
	go.yaml.in/yaml/v3 v3.0.6 // indirect
	golang.org/x/text v0.43.0 // indirect
)

replace github.com/reliable-message/rmq/rmq-api => ../rmq-api
