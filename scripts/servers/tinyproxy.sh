# shellcheck shell=bash
# Tinyproxy, an HTTP proxy with a login, for servers.sh.

tinyproxy_describe() { variable=RMQ_TEST_PROXY packages=tinyproxy-bin bin_variable=RMQ_TEST_TINYPROXY_BIN; }
tinyproxy_url() { echo "http://$(login_at "$1")"; }

tinyproxy_start() {
  (umask 077 && cat >"$dir/$1/tinyproxy.conf") <<END
Listen 127.0.0.1
Port $(port "$1" main)
BasicAuth rmq $password
${RMQ_TEST_TINYPROXY_CONF:-}
END
  spawn "$1" "${RMQ_TEST_TINYPROXY_BIN:+$RMQ_TEST_TINYPROXY_BIN/}tinyproxy" -d -c "$dir/$1/tinyproxy.conf"
  await_log "$1" 'Accepting connections'
}
