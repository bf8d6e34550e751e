#!/usr/bin/env bash
# Writes an archive of the four binaries for each OS/ARCH argument, and their checksums, to dist/.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

version=${VERSION:-$(git describe --match 'v[0-9]*' --always --dirty)}
rm -rf dist
for platform in "$@"; do
  name=rmq_${version}_${platform/\//_}
  GOOS=${platform%/*} GOARCH=${platform#*/} make build VERSION="$version" BIN="dist/$name"
  cp LICENSE CHANGELOG.md README.md "dist/$name"
  tar -C dist -czf "dist/$name.tar.gz" "$name"
  rm -r "dist/$name"
done
cd dist
shasum -a 256 -- *.tar.gz | tee SHA256SUMS
