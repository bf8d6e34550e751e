package rmq

//go:generate go tool kitex -module github.com/reliable-message/rmq/rmq-api -thrift gen_deep_equal=false -thrift gen_setter=false -deep-copy-api=false idl/rmq.thrift
