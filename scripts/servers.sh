#!/usr/bin/env bash
# Runs private PostgreSQL, MariaDB/MySQL and RabbitMQ servers on free loopback ports.
set -euo pipefail

usage() {
  cat >&2 <<'END'
Usage: scripts/servers.sh [--dir DIR] COMMAND

  run [NAME...] -- CMD...  start, run CMD with the URLs in its environment, always stop
  start [NAME...]          start, wait until ready, and print the URLs as shell exports
  stop [NAME...]           stop cleanly and keep the data
  kill [NAME...]           kill -9, with all child processes
  restart [NAME...]        stop, then start
  wipe [NAME...]           kill, delete the data, and start empty
  clean                    kill every server in DIR and delete their files
  url NAME                 print a server's URL
  pid NAME                 print its process id
  port NAME LABEL          reserve and print one more port for it, such as for TLS
  ctl NAME ARGS...         run rabbitmqctl against it

NAME is postgres, mysql or rabbitmq, with a suffix for more of a kind (rabbitmq-2). A server
keeps its port and password for as long as DIR (default .run/servers) lasts. RabbitMQ nodes in one
DIR can be clustered: they are called NAME@localhost. Without a NAME, run and start take
each kind whose URL is not set yet, and the other commands take every server in DIR.

  RMQ_TEST_POSTGRES, RMQ_TEST_MYSQL, RMQ_TEST_AMQP  URLs of existing servers
  RMQ_TEST_{POSTGRES,MYSQL,RABBITMQ}_BIN            the folder with that server's programs
  RMQ_TEST_{POSTGRES,MYSQL,RABBITMQ}_CONF           more lines for its configuration file
  RMQ_TEST_FILE_LIMIT                               the most bytes that a server may write to one file
END
  exit 2
}

scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
PATH=$PATH:/usr/sbin:/sbin
readonly timeout=180 # seconds for a server to start or stop on a busy machine

die() {
  echo "servers.sh: $*" >&2
  exit 1
}

# --- Processes. Each has a folder in DIR, whose file "pid" holds its id and start time.

# identity prints a live process's start time, which tells it from a later owner of its id.
identity() {
  local state started
  read -r state started < <(TZ=UTC LC_ALL=C ps -o stat= -o lstart= -p "$1") || return 1
  [[ $state != Z* ]] && echo "$started"
}

pid_of() {
  local pid started
  [[ -f $dir/$1/pid ]] && read -r pid started <"$dir/$1/pid" &&
    [[ $(identity "$pid") == "$started" ]] && echo "$pid"
}

running() { pid_of "$1" >/dev/null; }

# spawn NAME CMD... gives CMD its own session, as a daemon has. Ctrl-C then reaches only this script,
# and Linux schedules the server apart from the tests: among their threads, Erlang takes minutes to start.
spawn() {
  local name=$1
  shift
  [[ ! -f $dir/$name/log ]] || mv "$dir/$name/log" "$dir/$name/log.previous"
  : >"$dir/$name/log"
  (
    cd /
    ((${RMQ_TEST_FILE_LIMIT:-0} == 0)) || ulimit -f $((RMQ_TEST_FILE_LIMIT / 1024))
    perl -MPOSIX -e '$SIG{INT} = $SIG{QUIT} = "DEFAULT"; setsid; exec { $ARGV[0] } @ARGV or die "$ARGV[0]: $!\n"' "$@" </dev/null >>"$dir/$name/log" 2>&1 &
    echo "$! $(identity $!)" >"$dir/$name/pid"
  )
}

fail_with_log() {
  tail -n 30 "$dir/$1/log" >&2
  die "$1 $2"
}

await_log() {
  local deadline=$((SECONDS + timeout))
  until grep -Eq "$2" "$dir/$1/log"; do
    running "$1" || fail_with_log "$1" "ended while it was starting"
    ((SECONDS < deadline)) || fail_with_log "$1" "was not ready after $timeout s"
    sleep 0.1
  done
}

await_exit() {
  local deadline=$((SECONDS + timeout))
  while identity "$1" >/dev/null; do
    ((SECONDS < deadline)) || return 1
    sleep 0.05
  done
}

kill_server() {
  local pid family
  pid=$(pid_of "$1") || return 0
  kill -STOP "$pid" # no new children from here on
  family="$(pgrep -P "$pid" || true) $pid"
  # shellcheck disable=SC2086
  kill -KILL $family 2>/dev/null || true
  for pid in $family; do await_exit "$pid"; done
}

stop_server() {
  local pid signal=TERM
  pid=$(pid_of "$1") || return 0
  [[ $1 != postgres* ]] || signal=INT # on TERM it waits for its clients
  kill "-$signal" "$pid"
  kill -CONT "$pid" 2>/dev/null || true
  await_exit "$pid" || kill_server "$1"
}

# port NAME LABEL picks from below the ephemeral range, so that no outgoing connection takes
# the port while its server is down.
port() {
  local file=$dir/$1/$2.port
  mkdir -p "$dir/$1"
  [[ -s $file ]] || perl -MIO::Socket::INET -e '
    for (1 .. 1000) {
      my $port = 21000 + int rand 11000;
      IO::Socket::INET->new(LocalAddr => "127.0.0.1:$port", Listen => 1) and print("$port\n"), exit;
    }
    die "no free port\n"' >"$file"
  cat "$file"
}

# --- PostgreSQL

postgres_start() {
  local home=$dir/$1 bin=${RMQ_TEST_POSTGRES_BIN:-} as=(env)
  if [[ -z $bin ]]; then
    bin=$(compgen -G '/usr/lib/postgresql/*/bin/initdb' | sort -V | tail -n 1) || bin=$(command -v initdb)
    bin=$(dirname "$bin")
  fi
  # PostgreSQL refuses to run as root.
  ((EUID != 0)) || as=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)

  if [[ ! -d $home/data ]]; then
    if "${as[@]}" test -x "$home"; then
      mkdir "$home/data"
    else
      ln -sfn "$(mktemp -d /var/tmp/rmq-postgres.XXXXXX)" "$home/data"
    fi
  fi
  local data
  data=$(cd "$home/data" && pwd -P)
  if [[ ! -f $data/db/PG_VERSION ]]; then
    echo "$password" >"$data/password"
    chmod 700 "$data"
    ((EUID != 0)) || chown -R nobody "$data"
    (
      cd /
      "${as[@]}" "$bin/initdb" -D "$data/db" -U rmq --pwfile="$data/password" -A scram-sha-256 \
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
  rm -f "$data/db/postmaster.pid" # a killed server that nobody has reaped yet still looks alive
  spawn "$1" "${as[@]}" "$bin/postgres" -D "$data/db"
  await_log "$1" 'ready to accept connections'
}

# --- MariaDB and MySQL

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
  (umask 077 && cat >"$home/init.sql") <<END
CREATE DATABASE IF NOT EXISTS rmq;
CREATE USER IF NOT EXISTS 'rmq'@'127.0.0.1' IDENTIFIED BY '$password';
GRANT ALL ON *.* TO 'rmq'@'127.0.0.1' WITH GRANT OPTION;
END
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

# --- RabbitMQ

# rabbitmq_env NAME points this shell's RabbitMQ and Erlang programs at that node alone.
rabbitmq_env() {
  local home=$dir/$1
  # Debian's programs in /usr/sbin are wrappers that switch to the system's node.
  PATH=${RMQ_TEST_RABBITMQ_BIN:-/usr/lib/rabbitmq/bin}:$PATH
  ERL_EPMD_PORT=$(port epmd main)
  RABBITMQ_DIST_PORT=$(port "$1" dist)
  local loopback='-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}'
  export ERL_EPMD_PORT RABBITMQ_DIST_PORT HOME=$dir/epmd ERL_EPMD_ADDRESS=127.0.0.1 \
    ERL_CRASH_DUMP_SECONDS=0 RABBITMQ_NODENAME=$1@localhost RABBITMQ_CONF_ENV_FILE=$home/env.conf \
    RABBITMQ_CONFIG_FILE=$home/rabbitmq.conf RABBITMQ_ADVANCED_CONFIG_FILE=$home/advanced.config \
    RABBITMQ_ENABLED_PLUGINS_FILE=$home/plugins RABBITMQ_MNESIA_BASE=$home/data \
    RABBITMQ_LOG_BASE=$home RABBITMQ_LOGS=- RABBITMQ_CTL_ERL_ARGS=$loopback \
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS="$loopback +sbwt none +sbwtdcpu none +sbwtdio none"
}

# The nodes in DIR share a port mapper and a cookie, so that they can form a cluster.
epmd_start() (
  rabbitmq_env "$1"
  running epmd && return
  [[ -f $HOME/.erlang.cookie ]] || (umask 277 && printf %s "$password" >"$HOME/.erlang.cookie")
  spawn epmd epmd
  until epmd -names >/dev/null 2>&1; do
    running epmd || fail_with_log epmd "ended while it was starting"
    sleep 0.05
  done
)

rabbitmq_start() {
  rabbitmq_env "$1"
  echo '[].' >"$RABBITMQ_ENABLED_PLUGINS_FILE"
  (umask 077 && cat >"$RABBITMQ_CONFIG_FILE") <<END
listeners.tcp.default = 127.0.0.1:$(port "$1" main)
default_user = rmq
default_pass = $password
${RMQ_TEST_RABBITMQ_CONF:-}
END
  # With this variable the start script becomes the server, so the process id is the server's.
  RUNNING_UNDER_SYSTEMD=true spawn "$1" rabbitmq-server
  await_log "$1" 'Server startup complete'
}

# --- Commands

# describe NAME sets kind, variable and package.
describe() {
  [[ $1 =~ ^(postgres|mysql|rabbitmq)(-[a-z0-9]+)?$ ]] ||
    die "unknown server \"$1\": use postgres, mysql or rabbitmq, with an optional suffix such as -2"
  kind=${BASH_REMATCH[1]}
  case $kind in
    postgres) variable=RMQ_TEST_POSTGRES package=postgresql bin_variable=RMQ_TEST_POSTGRES_BIN ;;
    mysql) variable=RMQ_TEST_MYSQL package=mariadb-server bin_variable=RMQ_TEST_MYSQL_BIN ;;
    rabbitmq) variable=RMQ_TEST_AMQP package=rabbitmq-server bin_variable=RMQ_TEST_RABBITMQ_BIN ;;
  esac
}

url() {
  local address
  address=rmq:$password@127.0.0.1:$(port "$1" main)
  case $1 in
    postgres*) echo "postgres://$address/rmq?sslmode=disable" ;;
    mysql*) echo "mysql://$address/rmq" ;;
    rabbitmq*) echo "amqp://$address/" ;;
  esac
}

unset_kinds() {
  for name in postgres mysql rabbitmq; do
    describe "$name"
    [[ -n ${!variable:-} ]] || echo "$name"
  done
}

existing() {
  local path
  for path in "$dir"/{postgres,mysql,rabbitmq}*/main.port; do
    [[ ! -f $path ]] || basename "$(dirname "$path")"
  done
}

start() {
  local name job jobs=() packages=(procps perl) failed=0
  for name in "$@"; do
    describe "$name"
    [[ -n ${!bin_variable:-} ]] || packages+=("$package")
  done
  "$scripts/need.sh" "${packages[@]}"
  for name in "$@"; do
    running "$name" && continue
    describe "$name"
    mkdir -p "$dir/$name"
    [[ $kind != rabbitmq ]] || epmd_start "$name"
    "${kind}_start" "$name" &
    jobs+=($!)
  done
  for job in ${jobs[@]+"${jobs[@]}"}; do wait "$job" || failed=1; done
  return "$failed"
}

exports() {
  for name in "$@"; do
    describe "$name"
    [[ $name != "$kind" ]] || echo "export $variable='$(url "$name")'"
  done
}

# halt HOW NAME... ends the servers, and the port mapper with the last RabbitMQ node.
halt() {
  local how=$1 name
  shift
  for name in "$@"; do "${how}_server" "$name"; done
  for name in $(existing); do
    if [[ $name == rabbitmq* ]] && running "$name"; then return; fi
  done
  kill_server epmd
}

delete_data() {
  local data=$dir/$1/data
  [[ ! -L $data ]] || rm -rf "$(readlink "$data")"
  rm -rf "$data"
}

clean() {
  local name
  for name in $(existing); do
    kill_server "$name"
    delete_data "$name"
    rm -rf "${dir:?}/$name"
  done
  kill_server epmd
  rm -rf "$dir/epmd" "$dir/password"
  rmdir "$dir" 2>/dev/null || true
}

dir=
if [[ ${1:-} == --dir ]]; then
  dir=${2:?--dir needs a folder}
  shift 2
fi
command=${1:-}
[[ $command =~ ^(run|start|stop|kill|restart|wipe|clean|url|pid|port|ctl)$ ]] || usage
shift

names=()
case $command in
  url | pid | port | ctl)
    (($#)) || usage
    names=("$1")
    shift
    ;;
  *)
    while (($#)) && [[ $1 != -- ]]; do
      names+=("$1")
      shift
    done
    ;;
esac
for name in ${names[@]+"${names[@]}"}; do describe "$name"; done
if [[ $command == run ]]; then
  (($# > 1)) || usage
  shift
fi

finish=(clean)
if [[ -n $dir ]]; then
  finish=(halt stop) # the caller's folder keeps its data
elif [[ $command == run ]]; then
  dir=$(dirname "$scripts")/.run/servers-$$
else
  dir=$(dirname "$scripts")/.run/servers
fi
mkdir -p "$dir"
dir=$(cd "$dir" && pwd -P)
[[ -s $dir/password ]] || (umask 077 && echo "p$(od -An -N12 -tx1 /dev/urandom | tr -d ' \n')" >"$dir/password")
password=$(<"$dir/password")

# Server names hold no spaces, so from here on they are a plain list of words.
servers=${names[*]:-}
if [[ -z $servers ]]; then
  case $command in
    run | start) servers=$(unset_kinds) ;;
    *) servers=$(existing) ;;
  esac
fi

# shellcheck disable=SC2086
case $command in
  run)
    trap 'wait; "${finish[@]}" $servers' EXIT
    trap 'exit 129' HUP
    trap 'exit 130' INT
    trap 'exit 143' TERM
    start $servers
    eval "$(exports $servers)"
    "$@"
    ;;
  start)
    start $servers
    exports $servers
    ;;
  stop | kill) halt "$command" $servers ;;
  restart)
    halt stop $servers
    start $servers
    ;;
  wipe)
    halt kill $servers
    for name in $servers; do delete_data "$name"; done
    start $servers
    ;;
  clean) clean ;;
  url) url "$servers" ;;
  pid) pid_of "$servers" || die "$servers is not running" ;;
  port) port "$servers" "${1:?port needs a label}" ;;
  ctl)
    [[ $kind == rabbitmq ]] || die "ctl is for RabbitMQ nodes"
    rabbitmq_env "$servers"
    exec rabbitmqctl "$@"
    ;;
esac
