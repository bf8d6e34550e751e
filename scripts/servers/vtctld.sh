# shellcheck shell=bash
# Vitess's administration server, for servers.sh. vitess.sh starts it.

vtctld_describe() { variable=RMQ_TEST_VTCTLD packages='' bin_variable=RMQ_TEST_VITESS_BIN; }
vtctld_url() { echo "http://127.0.0.1:$(port "$1" main)"; }
vtctld_start() { vitess_spawn "$1" vtctld --cell zone --service-map grpc-vtctl,grpc-vtctld; }
vtctld_ctl() { "$(vitess_bin)/vtctldclient" --server "127.0.0.1:$(port vtctld grpc)" "${@:2}"; }
