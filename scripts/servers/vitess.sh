# shellcheck shell=bash
# Vitess, for servers.sh. The server called vitess is vtgate. Its start brings up the rest in the same DIR: etcd, vtctld, and the
# keyspace rmq with RMQ's VSchema. Each shard has a primary and a semi-synchronous replica, each of which is vttablet-N on vtmysql-N.

vitess_describe() { variable=RMQ_TEST_VITESS packages="etcd-server curl" bin_variable=; }
vitess_url() { mysql_url "$1"; }
vitess_bin() { echo "${RMQ_TEST_VITESS_BIN:-$scripts/../.tools/vitess/bin}"; }
vtctl() { vtctld_ctl vtctld "$@"; }

# vitess_spawn NAME PROGRAM ARGS... starts in the programs' folder, whose parents may be closed to the user that runs them.
vitess_spawn() {
  local name=$1 web
  web=$(port "$name" "$([[ $name == vitess ]] && echo web || echo main)")
  spawn "$name" env -C "$(vitess_bin)" VTDATAROOT="$(unprivileged_data "$name")" "${unprivileged[@]}" "./$2" "${@:3}" \
    --topo-implementation etcd2 --topo-global-server-address "127.0.0.1:$(port etcd main)" --topo-global-root /vitess/global \
    --bind-address 127.0.0.1 --port "$web" --grpc-bind-address 127.0.0.1 --grpc-port "$(port "$name" grpc)" --config-file-not-found-handling ignore
  vitess_await "$name" curl -fs --noproxy '*' -o /dev/null "http://127.0.0.1:$web/debug/vars"
}

# vitess_await NAME CMD... repeats a command until it succeeds, for as long as that server runs.
vitess_await() {
  local deadline=$((SECONDS + timeout)) output
  until output=$("${@:2}" 2>&1); do
    { running "$1" && ((SECONDS < deadline)); } || fail_with_log "$1" "is not ready: $output"
    sleep 0.2
  done
}

vitess_start() {
  [[ -x $(vitess_bin)/vtgate ]] || die "Vitess is not installed: run make .tools/vitess/installed"
  mkdir -p "$dir/etcd"
  vtmysql_template &
  local template=$!
  running etcd || servers=etcd etcd_start etcd
  running vtctld || vtctld_start vtctld
  wait "$template"
  if [[ ! -f $dir/vitess/serving ]]; then
    vtctl AddCellInfo --root /vitess/zone --server-address "127.0.0.1:$(port etcd main)" zone >/dev/null
    vtctl CreateKeyspace --durability-policy "${RMQ_TEST_VITESS_DURABILITY:-semi_sync}" rmq >/dev/null
    vtctl ApplyVSchema --vschema-file "${RMQ_TEST_VITESS_VSCHEMA:-$scripts/../rmq-dal/database/vschema.json}" rmq >/dev/null
    tr , '\n' <<<"${RMQ_TEST_VITESS_SHARDS:--80,80-}" | tee "$dir/vitess/serving" >"$dir/vitess/shards"
  fi
  # shellcheck disable=SC2046
  vitess_mend $(<"$dir/vitess/serving")
  running vitess || vitess_spawn vitess vtgate --cell zone --cells-to-watch zone --tablet-types-to-wait PRIMARY --tablet-refresh-interval 1s \
    --mysql-server-bind-address 127.0.0.1 --mysql-server-port "$(port vitess main)" \
    --mysql-auth-server-static-string "{\"rmq\": [{\"Password\": \"$password\"}]}"
  local shard
  for shard in $(<"$dir/vitess/serving"); do
    vitess_await vitess env MYSQL_PWD="$password" "$(vitess_bin)/mysql" --no-defaults -h 127.0.0.1 -P "$(port vitess main)" -u rmq \
      -D "rmq:$shard" -e 'SELECT COUNT(*) FROM _vt.redo_state'
  done
}

# vitess_tablets SHARD prints the numbers of its two tablets, the primary first.
vitess_tablets() {
  local line primary
  line=$(grep -nxF -e "$1" "$dir/vitess/shards" | cut -d: -f1) || die "there is no shard $1"
  primary=$(cat "$dir/vitess/primary$line" 2>/dev/null || echo "${line}1")
  echo "$primary $((line * 20 + 3 - primary))"
}

# vitess_mend SHARD... starts their tablets that do not run, and lets each primary take writes.
vitess_mend() {
  local shard job jobs=()
  for shard in "$@"; do
    vitess_mend_shard "$shard" &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do wait "$job"; done
}

vitess_mend_shard() {
  local number tablets jobs=() job
  tablets=$(vitess_tablets "$1")
  local primary=${tablets% *} crashed=
  [[ ! -f $dir/vitess/primary$((primary / 10)) ]] || running "vtmysql-$primary" || crashed=yes
  for number in $tablets; do
    { running "vttablet-$number" && running "vtmysql-$number"; } || {
      mkdir -p "$dir/vttablet-$number" "$dir/vtmysql-$number"
      vttablet_start "vttablet-$number" &
      jobs+=($!)
    }
  done
  ((${#jobs[@]} > 0)) || return 0
  for job in "${jobs[@]}"; do wait "$job"; done
  # A primary that waits for its replica does nothing else.
  [[ ! -f $dir/vitess/primary$((primary / 10)) ]] || vitess_await "vttablet-${tablets#* }" vtctl StartReplication "zone-${tablets#* }"
  vitess_promote "$1" "$primary"
  if [[ -n $crashed ]]; then
    # Its tablet has met a read-only MySQL. Vitess 24.0.4 then restores no prepared commit before the tablet's next start.
    kill_server "vttablet-$primary"
    vttablet_start "vttablet-$primary"
  fi
}

vitess_promote() {
  vitess_await "vttablet-$2" vtctl PlannedReparentShard --new-primary "zone-$2" "rmq/$1"
  echo "$2" >"$dir/vitess/primary$(($2 / 10))"
}

# vitess_reshard SHARDS moves the rows to new shards while the keyspace serves, and ends the old ones.
vitess_reshard() {
  local sources shard number reshard=(vtctl Reshard --workflow "to$(wc -l <"$dir/vitess/shards")" --target-keyspace rmq)
  sources=$(paste -sd, "$dir/vitess/serving")
  tr , '\n' <<<"$1" >>"$dir/vitess/shards"
  # shellcheck disable=SC2086
  vitess_mend ${1//,/ }
  "${reshard[@]}" create --source-shards="$sources" --target-shards="$1" >/dev/null
  vitess_await vtctld "${reshard[@]}" switchtraffic --tablet-types replica,rdonly
  vitess_await vtctld "${reshard[@]}" switchtraffic --tablet-types primary --enable-reverse-replication=false
  tr , '\n' <<<"$1" >"$dir/vitess/serving"
  for shard in ${sources//,/ }; do
    for number in $(vitess_tablets "$shard"); do halt kill "vttablet-$number" "vtmysql-$number"; done
  done
}

vitess_ctl() {
  case ${2:-} in
    mend) vitess_start ;;
    shards) cat "$dir/vitess/serving" ;;
    tablets) vitess_tablets "$3" ;;
    switch) vitess_promote "$3" "$(vitess_tablets "$3" | cut -d' ' -f2)" ;;
    reshard) vitess_reshard "$3" ;;
    *) usage ;;
  esac
}
