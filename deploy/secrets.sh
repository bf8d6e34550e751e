#!/bin/sh
# Generates the secrets of compose.yaml, once. Each folder is a volume that only one container mounts.
set -eu
cd "${1:?usage: secrets.sh DIR}"
umask 022 # the containers run as different users

# generate FILE keeps the secret of an earlier start, and prints it.
generate() {
  [ -s "$1" ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"$1"
  cat "$1"
}

database=$(generate postgres/password)
broker=$(generate rabbitmq/password)
generate schedule/token >service/scheduler-token
printf 'default_user = rmq\ndefault_pass = %s\n' "$broker" >rabbitmq/rabbitmq.conf
echo "postgres://rmq:$database@postgres:5432/rmq?sslmode=disable" >service/db
echo "amqp://rmq:$broker@rabbitmq:5672/" >service/amqp
