# shellcheck shell=bash
# One Vitess tablet, for servers.sh. vitess.sh starts them. The tens of its number tell its shard.

vttablet_describe() { variable=RMQ_TEST_VTTABLET packages='' bin_variable=RMQ_TEST_VITESS_BIN; }
vttablet_url() { echo "http://127.0.0.1:$(port "$1" main)"; }

vttablet_start() {
  local number=${1#*-}
  running "vtmysql-$number" || vtmysql_start "vtmysql-$number"
  running "$1" || vitess_spawn "$1" vttablet --tablet-path "zone-$number" --tablet-hostname 127.0.0.1 \
    --init-keyspace rmq --init-shard="$(sed -n "$((number / 10))p" "$dir/vitess/shards")" --init-tablet-type replica \
    --db-socket "$(unprivileged_data "vtmysql-$number")/mysql.sock" --service-map grpc-queryservice,grpc-tabletmanager,grpc-updatestream \
    --health-check-interval 1s --twopc-abandon-age 10s
}
