# shellcheck shell=bash
# MariaDB with Galera, for servers.sh. The nodes in one DIR are a cluster, and each takes writes.

galera_describe() { variable=RMQ_TEST_GALERA packages="mariadb-server galera-4 rsync lsof" bin_variable=RMQ_TEST_GALERA_BIN; }
galera_url() { mysql_url "$1"; }

galera_start() {
  local home=$dir/$1 data node peers='' others_run='' others_have_data='' position options=()
  local PATH=${RMQ_TEST_GALERA_BIN:+$RMQ_TEST_GALERA_BIN:}$PATH
  exec 9>"$dir/galera.lock" && flock 9
  data=$(unprivileged_data "$1") # as root, the rsync that copies a node's state could not write
  for node in $(existing); do
    [[ $node == galera* ]] || continue
    peers+=${peers:+,}127.0.0.1:$(port "$node" group)
    ! running "$node" || others_run=yes
    [[ $node == "$1" || ! -f $dir/$node/data/db/grastate.dat ]] || others_have_data=yes
  done
  cat >"$data/my.cnf" <<END
[mysqld]
datadir = "$data/db"
tmpdir = "$data"
socket = mysql.sock
bind-address = 127.0.0.1
port = $(port "$1" main)
skip-name-resolve
max_connections = 400
character-set-server = utf8mb4
innodb_buffer_pool_size = 256M
binlog_format = ROW
innodb_autoinc_lock_mode = 2
wsrep_on = ON
wsrep_provider = /usr/lib/galera/libgalera_smm.so
wsrep_cluster_address = gcomm://$peers
wsrep_node_name = $1
wsrep_node_address = 127.0.0.1:$(port "$1" group)
wsrep_sst_receive_address = 127.0.0.1:$(port "$1" sst)
wsrep_provider_options = "gmcast.listen_addr=tcp://127.0.0.1:$(port "$1" group);ist.recv_addr=127.0.0.1:$(port "$1" ist)"
${RMQ_TEST_GALERA_CONF:-}
END
  if [[ -f $data/db/grastate.dat ]]; then
    # After a crash, only InnoDB knows how far the node had got. Without that it would need a whole copy.
    position=$(cd / && "${unprivileged[@]}" mariadbd --defaults-file="$data/my.cnf" --wsrep-recover 2>&1 | sed -n 's/.*WSREP: Recovered position: //p')
    [[ -z $position ]] || options+=(--wsrep-start-position="$position")
  elif [[ -z $others_run ]]; then
    galera_install "$data" >"$home/log" 2>&1 || fail_with_log "$1" "could not be set up"
  else
    "${unprivileged[@]}" mkdir -p "$data/db"
  fi
  if [[ -z $others_run ]]; then
    [[ -z $others_have_data ]] || grep -qs 'safe_to_bootstrap: 1' "$data/db/grastate.dat" ||
      die "$1 may lack commits that another node has: start the one that stopped last, or wipe the others"
    options+=(--wsrep-new-cluster)
  fi
  spawn "$1" "${unprivileged[@]}" mariadbd --defaults-file="$data/my.cnf" ${options[@]+"${options[@]}"} 9>&-
  await_log "$1" 'mariadbd: ready for connections'
  await_log "$1" 'Synchronized with group'
}

galera_install() (
  cd "$1"
  { echo 'FLUSH PRIVILEGES;' && mysql_setup; } >setup.sql
  TMPDIR=. "${unprivileged[@]}" mariadb-install-db --no-defaults --datadir=./db --skip-test-db --skip-name-resolve --extra-file=setup.sql
)
