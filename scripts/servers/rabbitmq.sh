# shellcheck shell=bash
# RabbitMQ, for servers.sh.

rabbitmq_describe() { variable=RMQ_TEST_AMQP packages=rabbitmq-server bin_variable=RMQ_TEST_RABBITMQ_BIN; }
rabbitmq_url() { echo "amqp://$(login_at "$1")/"; }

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

rabbitmq_ctl() {
  rabbitmq_env "$1"
  exec rabbitmqctl "${@:2}"
}
