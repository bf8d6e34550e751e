#!/usr/bin/env bash
# Installs the last commit in every way that the docs name, in a temporary folder. A clone stands in
# for the public repository, so the checkout gets no tag and the module cache no made-up version.
set -euo pipefail

readonly repository=github.com/reliable-message/rmq version=v0.999.0
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

GOPROXY=file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)
GOFLAGS="$(go env GOFLAGS) -modcacherw -trimpath" # with -trimpath, the build cache serves any folder
export GOPROXY GOFLAGS GOPRIVATE=$repository GOMODCACHE=$work/modules CGO_ENABLED=0 GIT_CONFIG_GLOBAL=$work/gitconfig
git config --global "url.file://$work/origin.insteadOf" "https://$repository"
git config --global user.name 'Release check'
git config --global user.email check@example.com

step() { echo "== $*"; }

# expect_version DIR VERSION runs each of the four binaries.
expect_version() {
  local name
  "$1/rmq" version | grep -F "rmq $2"
  for name in rmq-service rmq-schedule rmq-cms; do "$1/$name" --version | grep -F "$name $2"; done
}

# build_snippet QUERY builds the README's Go program in a new module, and then the modules for pgx and etcd.
build_snippet() (
  cd "$(mktemp -d "$work/snippet.XXXXXX")"
  awk '/^```/ && inside { exit } inside; /^```go$/ { inside = 1 }' "$work/origin/README.md" >main.go
  go mod init example.com/shop
  go get "$repository/rmq-api@$1"
  go mod tidy # for its database driver
  go build -o shop .
  go version -m shop | grep -F "$repository/rmq-api"
  if grep etcd go.mod go.sum; then exit 1; fi # only rmqetcd may bring it
  for module in rmqpgx rmqetcd; do
    go get "$repository/rmq-api/$module@$1"
    go build "$repository/rmq-api/$module"
  done
)

# test_with_rmqtest QUERY runs rmqtest's example in a new module that has the SDK of the same version.
test_with_rmqtest() (
  cd "$(mktemp -d "$work/tests.XXXXXX")"
  cp "$work/origin/rmq-cli/rmqtest/example_test.go" .
  go mod init example.com/shop
  go get "$repository/rmq-api@$1"
  go get "$repository/rmq-cli/rmqtest@$1"
  go test -v . | tee output
  grep -q '^--- PASS: Example ' output
  go mod tidy
)

step 'git clone and make install'
git clone --quiet "file://$checkout" origin
GOBIN=$work/from-clone make -C origin install
expect_version from-clone ''

step 'go get, before any tag'
commit=$(git -C origin rev-parse HEAD)
build_snippet "$commit"

step 'go get of rmqtest, before any tag (if it finds no sibling, or one that is too old, run scripts/pin.sh)'
test_with_rmqtest "$commit"

step 'make release'
grep -qx '## Unreleased' origin/CHANGELOG.md || {
  echo '## Unreleased' >>origin/CHANGELOG.md
  git -C origin commit --quiet --all -m 'Start the next section'
}
make -C origin release VERSION=$version
git -C origin diff --exit-code --ignore-matching-lines "$repository/.* v[01]" HEAD~2 -- . ':!CHANGELOG.md'

step 'go install and go get of the release'
for command in rmq-cli/cmd/rmq rmq-service/cmd/rmq-service rmq-schedule/cmd/rmq-schedule rmq-cms/cmd/rmq-cms; do
  GOBIN=$work/from-tag go install "$repository/$command@$version"
done
expect_version from-tag $version
build_snippet latest | grep -F $version
test_with_rmqtest latest

step 'go get of rmqtest, after the release'
test_with_rmqtest "$(git -C origin rev-parse HEAD)"

step "make dist at the tag, for this machine's platform"
git -C origin switch --quiet --detach $version
make -C origin dist PLATFORMS="$(go env GOOS)/$(go env GOARCH)"
(cd origin/dist && shasum -c SHA256SUMS)
tar -xzf origin/dist/*.tar.gz
expect_version rmq_${version}_* $version

step 'every way to install works'
