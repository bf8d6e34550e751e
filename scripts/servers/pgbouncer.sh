# shellcheck shell=bash
# PgBouncer, for servers.sh. It has its default settings, but for the login, the addresses and transaction pooling.
# It leads to every database of one server: that of the latest "ctl pgbouncer to SERVER", or else DIR's postgres.

pgbouncer_describe() { variable=RMQ_TEST_PGBOUNCER packages=pgbouncer bin_variable=RMQ_TEST_PGBOUNCER_BIN; }

pgbouncer_url() {
  local server
  server=$(pgbouncer_server "$1")
  echo "postgres://${server%@*}@127.0.0.1:$(port "$1" main)/rmq?sslmode=disable"
}

# pgbouncer_server NAME prints where it leads, as USER:PASSWORD@HOST:PORT.
pgbouncer_server() {
  if [[ -f $dir/$1/server ]]; then cat "$dir/$1/server"; else login_at postgres; fi
}

# pgbouncer_ctl NAME to SERVER points it at HOST:PORT with DIR's login, or at a postgres:// URL with that one's login.
# If it is running, it reloads and keeps its clients.
pgbouncer_ctl() {
  local name=$1 server=${3:-} pid reloads
  server=${server#*://}
  server=${server%%[/?]*}
  [[ ${2:-} == to && $server =~ :[0-9]+$ ]] || die "use: ctl $name to HOST:PORT, or ctl $name to URL"
  [[ $server == *@* ]] || server=rmq:$password@$server
  mkdir -p "$dir/$name"
  (umask 077 && echo "$server" >"$dir/$name/server")
  pid=$(pid_of "$name") || return 0
  pgbouncer_configure "$name" "$(<"$dir/$name/more.ini")"
  reloads=$(grep -c 'got SIGHUP' "$dir/$name/log" || true)
  kill -HUP "$pid"
  # It has one thread, so whatever reaches it after this line finds the new settings.
  while running "$name" && (($(grep -c 'got SIGHUP' "$dir/$name/log" || true) == reloads)); do sleep 0.02; done
}

# pgbouncer_configure NAME MORE writes its files.
pgbouncer_configure() {
  local data server login address
  data=$(cd "$dir/$1/data" && pwd -P)
  server=$(pgbouncer_server "$1")
  login=${server%@*} address=${server##*@}
  echo "\"${login%%:*}\" \"${login#*:}\"" >"$data/users"
  cat >"$data/pgbouncer.ini" <<END
[databases]
* = host=${address%:*} port=${address##*:}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $(port "$1" main)
unix_socket_dir =
auth_type = scram-sha-256
auth_file = $data/users
auth_user = ${login%%:*}
admin_users = ${login%%:*}
pool_mode = transaction
$2
END
  ((EUID != 0)) || chown -R nobody "$data"
}

pgbouncer_start() {
  local home=$dir/$1 data
  local PATH=${RMQ_TEST_PGBOUNCER_BIN:+$RMQ_TEST_PGBOUNCER_BIN:}$PATH
  data=$(unprivileged_data "$1")
  echo "${RMQ_TEST_PGBOUNCER_CONF:-}" >"$home/more.ini"
  pgbouncer_configure "$1" "${RMQ_TEST_PGBOUNCER_CONF:-}"
  spawn "$1" "${unprivileged[@]}" pgbouncer "$data/pgbouncer.ini"
  await_log "$1" 'process up'
}
