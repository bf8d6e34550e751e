#!/usr/bin/env bash
# Records what a commit stores, for the upgrade test: scripts/record-format.sh COMMIT FORMAT
# That commit's own binaries, SDK and recorder do the work. The dumps go to rmq-e2e/upgrade/testdata/FORMAT.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

commit=${1:?name a commit}
export RMQ_TEST_RECORD=$PWD/rmq-e2e/upgrade/testdata/${2:?name a format, such as 2}
source=$(mktemp -d)
trap 'rm -rf "$source"' EXIT

git archive "$commit" | tar -x -C "$source"
mkdir -p "$RMQ_TEST_RECORD"
scripts/servers.sh run -- go -C "$source" test -tags record -count=1 ./rmq-e2e/upgrade
