module github.com/reliable-message/rmq/rmq-cli

go 1.26.0

require (
	github.com/reliable-message/rmq/rmq-api v0.0.0
	github.com/reliable-message/rmq/rmq-cms v0.0.0
	github.com/reliable-message/rmq/rmq-dal v0.0.0
	github.com/reliable-message/rmq/rmq-runtime v0.0.0
	github.com/reliable-message/rmq/rmq-schedule v0.0.0
	github.com/reliable-message/rmq/rmq-service v0.0.0
)

require (
	github.com/alecthomas/kong v1.17.0 // indirect
	github.com/hashicorp/errwrap v1.1.0 // indirect
	github.com/hashicorp/go-multierror v1.1.1 // indirect
	github.com/mitchellh/colorstring v0.0.0-20190213212951-d06e56a500db // indirect
	github.com/posener/complete v1.2.3 // indirect
	github.com/rivo/uniseg v0.4.7 // indirect
	github.com/riywo/loginshell v0.0.0-20200815045211-7d26008be1ab // indirect
	github.com/rodaine/table v1.4.1 // indirect
	github.com/schollz/progressbar/v3 v3.19.1 // indirect
	github.com/willabides/kongplete v0.4.0 // indirect
	go.yaml.in/yaml/v3 v3.0.6 // indirect
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/term v0.49.0 // indirect
)

replace github.com/reliable-message/rmq/rmq-api => ../rmq-api

replace github.com/reliable-message/rmq/rmq-dal => ../rmq-dal

replace github.com/reliable-message/rmq/rmq-runtime => ../rmq-runtime

replace github.com/reliable-message/rmq/rmq-service => ../rmq-service

replace github.com/reliable-message/rmq/rmq-schedule => ../rmq-schedule

replace github.com/reliable-message/rmq/rmq-cms => ../rmq-cms
