#!/bin/sh
# Writes kitex_gen. `go generate` runs it in the module's folder.
set -eu
repository=github.com/reliable-message/rmq

for idl in idl/*.thrift; do
  go tool kitex -module $repository/rmq-runtime -no-recurse \
    -thrift gen_deep_equal=false -thrift gen_setter=false -deep-copy-api=false "$idl"
done

# Kitex takes every included file to be generated into this module, but rmq.thrift's code is in the SDK.
perl -pi -e 's{/rmq-runtime/kitex_gen/rmqpb"}{/rmq-api/kitex_gen/rmqpb"}' kitex_gen/*/*.go kitex_gen/*/*/*.go
gofmt -w kitex_gen
