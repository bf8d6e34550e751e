# shellcheck shell=bash
# The MySQL of one Vitess tablet, for servers.sh. vitess.sh starts them.

vtmysql_describe() { variable=RMQ_TEST_VTMYSQL packages='' bin_variable=RMQ_TEST_VITESS_BIN; }
vtmysql_url() { echo "mysql://$(login_at "$1")/vt_rmq"; }

vtmysql_start() {
  local data template=$dir/vitess/template
  data=$(unprivileged_data "$1")
  [[ -d $data/db ]] || cp -R "$template" "$data/db"
  cat >"$data/my.cnf" <<END
[mysqld]
user = $(id -un)
datadir = "$data/db"
tmpdir = "$data"
socket = "$data/mysql.sock"
bind-address = 127.0.0.1
port = $(port "$1" main)
server-id = ${1#*-}
log-bin = binlog
relay-log = relay
mysqlx = OFF
skip-name-resolve
character-set-server = utf8mb4
collation-server = utf8mb4_0900_ai_ci
skip-replica-start
super-read-only
gtid_mode = ON
enforce_gtid_consistency
relay_log_recovery = 1
replica_net_timeout = 8
mysql_native_password = ON
authentication_policy = mysql_native_password
plugin-load = rpl_semi_sync_source=semisync_source.so;rpl_semi_sync_replica=semisync_replica.so
rpl_semi_sync_source_timeout = 1000000000000000000
performance_schema_max_table_instances = 1000
innodb_buffer_pool_size = 256M
${RMQ_TEST_VITESS_CONF:-}
END
  rm -f "$data/mysql.sock.lock" # it may name a killed server that nobody has reaped
  spawn "$1" "$(vitess_bin)/mysqld" --defaults-file="$data/my.cnf"
  await_log "$1" 'mysqld: ready for connections'
}

# vtmysql_template makes the data folder that every tablet starts from, with the accounts that Vitess expects.
vtmysql_template() {
  local template=$dir/vitess/template user
  [[ ! -d $template ]] || return 0
  for user in vt_{dba,app,allprivs,filtered}@localhost vt_repl@127.0.0.1; do
    user="'${user%@*}'@'${user#*@}'"
    printf '%s\n' "CREATE USER $user IDENTIFIED WITH mysql_native_password;" "GRANT ALL ON *.* TO $user WITH GRANT OPTION;"
  done >"$dir/vitess/init.sql"
  mysql_setup | tail -n +2 >>"$dir/vitess/init.sql"
  rm -rf "$template.new"
  "$(vitess_bin)/mysqld" --no-defaults --initialize --user="$(id -un)" --datadir="$template.new" --mysql-native-password=ON \
    --init-file="$dir/vitess/init.sql" >"$dir/vitess/log" 2>&1 || fail_with_log vitess "could not be set up"
  rm -f "$template.new/auto.cnf"
  mv "$template.new" "$template"
}
