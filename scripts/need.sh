#!/usr/bin/env bash
# Makes sure that the programs the tests use are there. Each argument is a Debian package.
# A missing one is installed with apt if we are root or sudo asks for no password.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

present() {
  case $1 in
    postgresql) compgen -G '/usr/lib/postgresql/*/bin/initdb' || command -v initdb ;;
    mariadb-server) command -v mariadbd || command -v mysqld ;;
    rabbitmq-server) command -v rabbitmq-server ;;
    galera-4) test -f /usr/lib/galera/libgalera_smm.so ;;
    etcd-server) command -v etcd ;;
    tinyproxy-bin) command -v tinyproxy ;;
    thrift-compiler) command -v thrift ;;
    python3-thrift) /usr/bin/python3 -c 'import thrift' || python3 -c 'import thrift' ;;
    python3-pika) /usr/bin/python3 -c 'import pika' || python3 -c 'import pika' ;;
    python3-psycopg) /usr/bin/python3 -c 'import psycopg' ;;
    python3-etcd) /usr/bin/python3 -c 'import etcd' || python3 -c 'import etcd' ;;
    prometheus) command -v promtool ;;
    procps) command -v ps && command -v pgrep ;;
    *) command -v "$1" ;;
  esac >/dev/null 2>&1
}

missing=()
for package in "$@"; do
  present "$package" || missing+=("$package")
done
((${#missing[@]})) || exit 0

as_root=(env)
((EUID == 0)) || as_root=(sudo -n env)
if command -v apt-get >/dev/null && "${as_root[@]}" true 2>/dev/null; then
  echo "Installing ${missing[*]} with apt" >&2
  apt=("${as_root[@]}" DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  "${apt[@]}" update >&2 || true # one unreachable source need not stop the install
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2 && exit 0
fi
echo "Missing: ${missing[*]}. On Debian or Ubuntu, run: sudo apt-get install ${missing[*]}" >&2
exit 1
