#!/usr/bin/env bash
# Builds the four images from the Linux binaries in dist/. Each is a manifest list, with an entry for each architecture.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

archives=(dist/rmq_*_linux_*.tar.gz)
[[ -f ${archives[0]} ]] || { echo 'dist/ has no archive for Linux: run make dist' >&2; exit 1; }
scripts/need.sh buildah

version=${archives[0]#dist/rmq_}
version=${version%_linux_*}
for target in rmq-service rmq-schedule rmq-cms rmq; do
  image=localhost/$target:${version//+/-}
  ! buildah manifest exists "$image" || buildah manifest rm "$image" >/dev/null # a build adds to the list that it finds
  for archive in "${archives[@]}"; do
    arch=${archive##*_}
    # The OCI format has no health check.
    buildah build --quiet --format docker --file deploy/Dockerfile --ignorefile deploy/Dockerfile.dockerignore \
      --platform "linux/${arch%.tar.gz}" --target "$target" --manifest "$image" . >/dev/null
  done
  echo "$image"
done | tee dist/IMAGES
