#!/usr/bin/env bash
# Makes every module require its siblings at VERSION, or without one at the last commit. Commit the result.
#
# Here, replace directives lead to the sibling folders. `go get` ignores them and fetches the required
# version, so that must be a tag, or a commit that is pushed and never rewritten.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

readonly repository=github.com/reliable-message/rmq

# The rules are at https://go.dev/ref/mod#pseudo-versions.
pseudo_version() {
  local tag prefix
  tag=$(git describe --match 'v[0-9]*' --abbrev=0 2>/dev/null || true)
  case $tag in
    '') prefix=v0.0.0- ;;
    *-*) prefix=$tag.0. ;;
    *) prefix=${tag%.*}.$((${tag##*.} + 1))-0. ;;
  esac
  echo "$prefix$(TZ=UTC git log -1 --date=format-local:%Y%m%d%H%M%S --format=%cd)-$(git rev-parse HEAD | cut -c1-12)"
}

version=${1:-$(pseudo_version)}
sed -n 's|^[[:space:]]*\./||p' go.work | while read -r module; do
  perl -pi -e "s|(\\Q$repository\\E/\\S+) v\\S+|\$1 $version|" "$module/go.mod"
done
