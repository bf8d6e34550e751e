# shellcheck shell=bash
# PostgreSQL under Patroni, for servers.sh.
#
# The nodes in DIR are one cluster, which keeps its state in DIR's etcd. Start that first, and then at least two nodes:
# no commit returns until a standby has it. A node's REST API is on its port "api", and "pid" names Patroni itself.
# RMQ_TEST_PATRONI_BIN is the folder with Patroni, and RMQ_TEST_POSTGRES_BIN that with PostgreSQL.

patroni_describe() { variable=RMQ_TEST_PATRONI packages="patroni python3-etcd postgresql" bin_variable=RMQ_TEST_PATRONI_BIN; }
patroni_url() { postgres_url "$1"; }

# patroni_postmaster NAME prints the process id of the node's PostgreSQL, if it runs. Patroni does not keep it as a child.
patroni_postmaster() {
  local pid data
  [[ -f $dir/$1/data/db/postmaster.pid ]] && { read -r pid && read -r data; } <"$dir/$1/data/db/postmaster.pid" &&
    [[ $(ps -ww -o args= -p "$pid") == *" -D $data "* ]] && echo "$pid"
}

patroni_start() {
  local data node etcd=
  local PATH=${RMQ_TEST_PATRONI_BIN:+$RMQ_TEST_PATRONI_BIN:}$PATH
  for node in $(etcd_nodes); do etcd+=${etcd:+,}127.0.0.1:$(port "$node" main); done
  [[ -n $etcd ]] || die "$1 needs an etcd in the same folder"
  data=$(unprivileged_data "$1")
  # 20 s is the shortest ttl that Patroni supports. With the default limit on lag, it would promote nobody once a primary
  # that is cut off has written 1 MiB, although the synchronous standby has every commit that has returned.
  cat >"$data/patroni.yaml" <<END
scope: rmq
name: $1
etcd3:
  hosts: $etcd
restapi:
  listen: 127.0.0.1:$(port "$1" api)
  connect_address: 127.0.0.1:$(port "$1" api)
watchdog:
  mode: "off"
bootstrap:
  dcs:
    ttl: 20
    loop_wait: 2
    retry_timeout: 9
    maximum_lag_on_failover: 1073741824
    synchronous_mode: true
    synchronous_mode_strict: true
    postgresql:
      use_pg_rewind: true
      parameters: {max_connections: 400, wal_keep_size: 1GB}
  initdb: [{encoding: UTF8}, {locale: C}, no-sync]
  post_bootstrap: '"$(postgres_bin)/psql" -c "CREATE DATABASE rmq" -d'
postgresql:
  listen: 127.0.0.1:$(port "$1" main)
  connect_address: 127.0.0.1:$(port "$1" main)
  bin_dir: "$(postgres_bin)"
  data_dir: "$data/db"
  pgpass: "$data/pgpass"
  authentication:
    superuser: {username: rmq, password: $password}
    replication: {username: replicator, password: $password}
  pg_hba:
    - host all all 127.0.0.1/32 scram-sha-256
    - host replication replicator 127.0.0.1/32 scram-sha-256
  basebackup: [{checkpoint: fast}, no-sync]
  parameters: {unix_socket_directories: ""}
${RMQ_TEST_PATRONI_CONF:-}
END
  ((EUID != 0)) || chown nobody "$data/patroni.yaml"
  patroni_postmaster "$1" >/dev/null || rm -f "$data/db/postmaster.pid" # as in postgres_start
  HOME=$data spawn "$1" "${unprivileged[@]}" patroni "$data/patroni.yaml"
  await_log "$1" "no action\. I am \($1\)"
}

# patroni_ctl NAME crash kills the node's PostgreSQL, and leaves Patroni running.
patroni_ctl() {
  [[ ${2:-} == crash ]] || die "use: ctl $1 crash"
  kill_family "$(patroni_postmaster "$1")"
}
