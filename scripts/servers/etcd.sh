# shellcheck shell=bash
# etcd, for servers.sh.
#
# The nodes in DIR are one cluster, so name all of them at the first start: start etcd etcd-2 etcd-3.
# Each can then be killed and started alone, but they can only be wiped together.
# A client-transport-security section in RMQ_TEST_ETCD_CONF turns TLS on for clients.

etcd_describe() { variable=RMQ_TEST_ETCD packages=etcd-server bin_variable=RMQ_TEST_ETCD_BIN; }
etcd_url() { echo "etcd://127.0.0.1:$(port "$1" main)"; }

etcd_nodes() {
  # shellcheck disable=SC2046,SC2086
  printf '%s\n' $servers $(existing) | grep -E '^etcd(-|$)' | sort -u
}

# etcd_peers prints the cluster. Nodes start at the same time, and take turns here so that they agree on the ports.
etcd_peers() (
  until mkdir "$dir/etcd.lock" 2>/dev/null; do sleep 0.05; done
  trap 'rmdir "$dir/etcd.lock"' EXIT
  for node in $(etcd_nodes); do
    port "$node" main >/dev/null
    echo "$node=http://127.0.0.1:$(port "$node" peer)"
  done | paste -sd, -
)

# etcd_has_quorum tells whether most nodes run, or are being started.
etcd_has_quorum() {
  local node lead=0
  for node in $(etcd_nodes); do
    if running "$node" || grep -qxF "$node" <<<"${servers// /$'\n'}"; then lead=$((lead + 1)); else lead=$((lead - 1)); fi
  done
  ((lead > 0))
}

etcd_start() {
  local home=$dir/$1 scheme=http peers
  local PATH=${RMQ_TEST_ETCD_BIN:+$RMQ_TEST_ETCD_BIN:}$PATH
  [[ ${RMQ_TEST_ETCD_CONF:-} != *client-transport-security:* ]] || scheme=https
  peers=$(etcd_peers)
  cat >"$home/etcd.yaml" <<END
name: $1
data-dir: "$home/data"
listen-client-urls: $scheme://127.0.0.1:$(port "$1" main)
advertise-client-urls: $scheme://127.0.0.1:$(port "$1" main)
listen-peer-urls: http://127.0.0.1:$(port "$1" peer)
initial-advertise-peer-urls: http://127.0.0.1:$(port "$1" peer)
initial-cluster: $peers
enable-grpc-gateway: true
logger: zap
${RMQ_TEST_ETCD_CONF:-}
END
  # Before 3.5, etcd runs on Arm only if this variable says so.
  ETCD_UNSUPPORTED_ARCH=arm64 spawn "$1" etcd --config-file "$home/etcd.yaml"
  if etcd_has_quorum; then
    await_log "$1" 'serving client traffic'
  else
    await_log "$1" 'serving peer traffic'
  fi
}
