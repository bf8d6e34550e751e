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
  freeze|thaw [NAME...]    SIGSTOP or SIGCONT, with all child processes
  restart [NAME...]        stop, then start
  wipe [NAME...]           kill, delete the data, and start empty
  clean                    kill every server in DIR and delete their files
  url NAME                 print a server's URL
  pid NAME                 print its process id
  port NAME LABEL          reserve and print one more port for it, such as for TLS
  ctl NAME ARGS...         run rabbitmqctl against it
  ctl pgbouncer to SERVER  lead it to HOST:PORT or to a postgres:// URL, also while it runs
  ctl patroni crash        kill -9 its PostgreSQL, and leave Patroni running
  ctl vitess mend          start the parts of Vitess that do not run
  ctl vitess shards        print the shards that serve
  ctl vitess tablets SHARD print the numbers N of its primary and its replica, each vttablet-N on vtmysql-N
  ctl vitess switch SHARD  make its replica the primary
  ctl vitess reshard LIST  move to the shards in LIST, such as -40,40-80,80-c0,c0-
  ctl vtctld ARGS...       run vtctldclient

NAME is postgres, mysql, rabbitmq, pgbouncer, etcd, patroni, galera, vitess or tinyproxy, with a suffix for more of a kind (rabbitmq-2). A server
keeps its port and password for as long as DIR (default .run/servers) lasts. RabbitMQ nodes in one
DIR can be clustered: they are called NAME@localhost. Without a NAME, run and start take
each kind whose URL is not set yet, and the other commands take every server in DIR.

  RMQ_TEST_POSTGRES, RMQ_TEST_MYSQL, RMQ_TEST_AMQP  URLs of existing servers
  RMQ_TEST_{POSTGRES,MYSQL,RABBITMQ}_BIN            the folder with that server's programs
  RMQ_TEST_{POSTGRES,MYSQL,RABBITMQ}_CONF           more lines for its configuration file
  RMQ_TEST_ETCD_BIN, RMQ_TEST_ETCD_CONF             the same for etcd, whose nodes in one DIR are a cluster
  RMQ_TEST_PATRONI_BIN, RMQ_TEST_PATRONI_CONF       the same for Patroni, which needs an etcd in its DIR
  RMQ_TEST_GALERA_BIN, RMQ_TEST_GALERA_CONF         the same for Galera, whose nodes in one DIR are a cluster
  RMQ_TEST_VITESS_BIN, RMQ_TEST_VITESS_CONF         the same for Vitess, and for its MySQL servers
  RMQ_TEST_VITESS_{SHARDS,VSCHEMA,DURABILITY}       its first shards (-80,80-), the file of its VSchema, and its policy (semi_sync)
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
  local deadline=$((SECONDS + timeout)) checked=$SECONDS
  until grep -Eq "$2" "$dir/$1/log"; do
    ((checked == SECONDS)) || running "$1" || fail_with_log "$1" "ended while it was starting"
    checked=$SECONDS
    ((SECONDS < deadline)) || fail_with_log "$1" "was not ready after $timeout s"
    sleep 0.2
  done
}

await_exit() {
  local deadline=$((SECONDS + timeout))
  while identity "$1" >/dev/null; do
    ((SECONDS < deadline)) || return 1
    sleep 0.05
  done
}

# parents NAME prints the processes from which all others of a server descend.
parents() {
  pid_of "$1" || true
  [[ $1 != patroni* ]] || patroni_postmaster "$1" || true
}

# signal_family SIGNAL PID... signals the processes and their children, and prints the ids of all.
signal_family() {
  local signal=$1 family
  shift
  (($#)) || return 0
  kill -STOP "$@" 2>/dev/null || true # no new children from here on
  family="$(IFS=, && pgrep -P "$*" || true) $*"
  # shellcheck disable=SC2086
  kill "-$signal" $family 2>/dev/null || true
  echo "$family"
}

kill_family() {
  local pid
  for pid in $(signal_family KILL "$@"); do await_exit "$pid"; done
}

# shellcheck disable=SC2046
{
  kill_server() { kill_family $(parents "$1"); }
  freeze_server() { signal_family STOP $(parents "$1") >/dev/null; }
  thaw_server() { signal_family CONT $(parents "$1") >/dev/null; }
}

stop_server() {
  local pid signal=TERM
  [[ $1 != postgres* ]] || signal=INT # on TERM it waits for its clients
  if pid=$(pid_of "$1"); then
    thaw_server "$1"
    kill "-$signal" "$pid"
    await_exit "$pid" || true
  fi
  kill_server "$1"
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
  echo "$(<"$file")"
}

# Some servers refuse to run as root.
unprivileged=(env)
((EUID != 0)) || unprivileged=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)

# unprivileged_data NAME makes and prints the data folder of such a server. It lies outside DIR if their user has no way in.
unprivileged_data() {
  local data=$dir/$1/data
  if [[ ! -d $data ]]; then
    if "${unprivileged[@]}" test -x "$dir/$1"; then
      mkdir -m 700 "$data"
    else
      ln -sfn "$(mktemp -d "/var/tmp/rmq-$1.XXXXXX")" "$data"
    fi
    ((EUID != 0)) || chown nobody "$data/"
  fi
  (cd "$data" && pwd -P)
}

login_at() { echo "rmq:$password@127.0.0.1:$(port "$1" main)"; }

# --- Kinds of server. Each has a file in servers/, with the functions KIND_describe, KIND_url and KIND_start, and maybe KIND_ctl.

kinds=()
for file in "$scripts"/servers/*.sh; do
  kind=${file##*/}
  kinds+=("${kind%.sh}")
  # shellcheck disable=SC1090
  source "$file"
done

# --- Commands

# describe NAME sets kind, the variable for its URL, its Debian packages, and the variable that names other programs.
describe() {
  kind=${1%%-*}
  [[ $1 =~ ^[a-z]+(-[a-z0-9]+)?$ && " ${kinds[*]} " == *" $kind "* ]] ||
    die "unknown server \"$1\": use one of ${kinds[*]}, with an optional suffix such as -2"
  "${kind}_describe"
}

url() { "${1%%-*}_url" "$1"; }

unset_kinds() {
  for name in postgres mysql rabbitmq; do
    describe "$name"
    [[ -n ${!variable:-} ]] || echo "$name"
  done
}

existing() {
  local path
  for path in "$dir"/*/main.port; do
    [[ -f $path && $path != */epmd/main.port ]] || continue
    path=${path%/*}
    echo "${path##*/}"
  done
}

start() {
  local name job jobs=() needed="procps perl" failed=0
  for name in "$@"; do
    describe "$name"
    [[ -n $bin_variable && -n ${!bin_variable:-} ]] || needed+=" $packages"
  done
  # shellcheck disable=SC2086
  "$scripts/need.sh" $needed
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
  rm -rf "$dir/epmd" "$dir/password" "$dir"/*.lock
  rmdir "$dir" 2>/dev/null || true
}

dir=
if [[ ${1:-} == --dir ]]; then
  dir=${2:?--dir needs a folder}
  shift 2
fi
command=${1:-}
[[ $command =~ ^(run|start|stop|kill|freeze|thaw|restart|wipe|clean|url|pid|port|ctl)$ ]] || usage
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
  freeze | thaw) for name in $servers; do "${command}_server" "$name"; done ;;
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
    declare -F "${kind}_ctl" >/dev/null || die "$kind has no ctl"
    "${kind}_ctl" "$servers" "$@"
    ;;
esac
