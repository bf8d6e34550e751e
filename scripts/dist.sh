#!/usr/bin/env bash
# Writes an archive of the four binaries for each OS/ARCH argument, and their checksums, to dist/.
# For the images, it also leaves each archive's files in dist/OS_ARCH, and adds the public certificate authorities.
set -euo pipefail
umask 022 # archives and images keep the modes, and others run what is in them
cd "$(dirname "${BASH_SOURCE[0]}")/.."

version=${VERSION:-$(git describe --match 'v[0-9]*' --always --dirty)}
rm -rf dist
for platform in "$@"; do
  name=rmq_${version}_${platform/\//_}
  GOOS=${platform%/*} GOARCH=${platform#*/} make build VERSION="$version" BIN="dist/$name"
  cp LICENSE CHANGELOG.md README.md README.zh-CN.md "dist/$name"
  tar -C dist -czf "dist/$name.tar.gz" "$name"
  mv "dist/$name" "dist/${platform/\//_}"
done

# Debian keeps the public authorities apart from those that the machine's owner has added.
authorities=(/usr/share/ca-certificates/mozilla/*.crt)
for bundle in /etc/ssl/cert.pem /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt; do
  [[ -f ${authorities[0]} ]] || authorities=("$bundle")
done
[[ -z ${CERTIFICATES:-} ]] || authorities=("$CERTIFICATES")
if [[ -n ${CERTIFICATES:-} || -f ${authorities[0]} ]]; then
  awk 1 "${authorities[@]}" >dist/ca-certificates.crt
else
  echo 'Found no certificate authorities. To build images, name a PEM file of them with CERTIFICATES=FILE' >&2
fi

cd dist
shasum -a 256 -- *.tar.gz | tee SHA256SUMS
