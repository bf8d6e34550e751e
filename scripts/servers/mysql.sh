# shellcheck shell=bash
# MariaDB and MySQL, for servers.sh.

mysql_describe() { variable=RMQ_TEST_MYSQL packages=mariadb-server bin_variable=RMQ_TEST_MYSQL_BIN; }
mysql_url() { echo "mysql://$(login_at "$1")/rmq"; }

mysql_setup() {
  cat <<END
CREATE DATABASE IF NOT EXISTS rmq;
CREATE USER IF NOT EXISTS 'rmq'@'127.0.0.1' IDENTIFIED BY '$password';
GRANT ALL ON *.* TO 'rmq'@'127.0.0.1' WITH GRANT OPTION;
END
}

mysql_start() {
  local home=$dir/$1 server
  local PATH=${RMQ_TEST_MYSQL_BIN:+$RMQ_TEST_MYSQL_BIN:}$PATH
  server=$(command -v mysqld || command -v mariadbd)
  mkdir -p "$home/tmp"
  # The socket's path is relative to the data folder, because a full one may be too long.
  cat >"$home/my.cnf" <<END
[mysqld]
user = $(id -un)
datadir = "$home/data"
tmpdir = "$home/tmp"
socket = mysql.sock
bind-address = 127.0.0.1
port = $(port "$1" main)
loose-mysqlx = OFF
skip-name-resolve
max_connections = 400
character-set-server = utf8mb4
innodb_buffer_pool_size = 256M
${RMQ_TEST_MYSQL_CONF:-}
END
  (umask 077 && mysql_setup >"$home/init.sql")
  if [[ ! -d $home/data ]]; then
    if [[ $("$server" --version) == *MariaDB* ]]; then
      # Relative paths, because this script splits its arguments at spaces.
      (cd "$home" && TMPDIR=. mariadb-install-db --no-defaults --datadir=./data --skip-test-db --skip-name-resolve)
    else
      "$server" --defaults-file="$home/my.cnf" --initialize
    fi >"$home/log" 2>&1 || fail_with_log "$1" "could not be set up"
  fi
  spawn "$1" "$server" --defaults-file="$home/my.cnf" --init-file="$home/init.sql"
  await_log "$1" '(mysqld|mariadbd): ready for connections'
}
