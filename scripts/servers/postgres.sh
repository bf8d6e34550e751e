# shellcheck shell=bash
# PostgreSQL, for servers.sh. A line "primary_conninfo = '…'" in its configuration makes it a streaming standby.

postgres_describe() { variable=RMQ_TEST_POSTGRES packages=postgresql bin_variable=RMQ_TEST_POSTGRES_BIN; }
postgres_url() { echo "postgres://$(login_at "$1")/rmq?sslmode=disable"; }

postgres_bin() {
  local initdb=${RMQ_TEST_POSTGRES_BIN:+$RMQ_TEST_POSTGRES_BIN/initdb}
  [[ -n $initdb ]] || initdb=$(compgen -G '/usr/lib/postgresql/*/bin/initdb' | sort -V | tail -n 1) || initdb=$(command -v initdb)
  dirname "$initdb"
}

postgres_start() {
  local home=$dir/$1 as=("${unprivileged[@]}") bin data primary
  bin=$(postgres_bin)
  data=$(unprivileged_data "$1")
  primary=$(sed -n "s/^primary_conninfo = '\(.*\)'$/\1/p" <<<"${RMQ_TEST_POSTGRES_CONF:-}")
  if [[ ! -f $data/db/PG_VERSION ]]; then
    echo "$password" >"$data/password"
    ((EUID != 0)) || chown -R nobody "$data"
    (
      cd /
      [[ -z $primary ]] || exec "${as[@]}" "$bin/pg_basebackup" -D "$data/db" -d "$primary" --checkpoint=fast --no-sync
      # A SCRAM login costs a client with the race detector tens of milliseconds. Users that a test creates still have it.
      "${as[@]}" "$bin/initdb" -D "$data/db" -U rmq --pwfile="$data/password" -A md5 \
        -E UTF8 --locale=C --no-sync &&
        echo 'CREATE DATABASE rmq' | "${as[@]}" "$bin/postgres" --single -D "$data/db" postgres
    ) >"$home/log" 2>&1 || fail_with_log "$1" "could not be set up"
  fi
  cat >"$data/db/postgresql.conf" <<END
listen_addresses = '127.0.0.1'
port = $(port "$1" main)
unix_socket_directories = ''
max_connections = 400
shared_buffers = 256MB
${RMQ_TEST_POSTGRES_CONF:-}
END
  [[ -z $primary ]] || "${as[@]}" touch "$data/db/standby.signal"
  rm -f "$data/db/postmaster.pid" # a killed server that nobody has reaped yet still looks alive
  spawn "$1" "${as[@]}" "$bin/postgres" -D "$data/db"
  await_log "$1" 'ready to accept (read.only )?connections'
}
