#!/usr/bin/env bash
# Commits and tags a release. It pushes nothing.
#
# `go install ...@VERSION` refuses a module with a replace directive, and a tag versions only the
# module of the folder that it names. So the tagged commit requires each sibling at the new version,
# and the next commit brings the replace directives back. It keeps the version, which `go get` can then fetch.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

die() {
  echo "release: $*" >&2
  exit 1
}

readonly repository=github.com/reliable-message/rmq
version=${1:-}
modules=$(sed -n 's|^[[:space:]]*\./||p' go.work)
released=$(grep -vx -e rmq-e2e -e '.*/integration' <<<"$modules") # the others hold only tests
tags=("$version")
for module in $released; do tags+=("$module/$version"); done

# From v2 on, Go wants the major version in every import path.
number='(0|[1-9][0-9]*)'
[[ $version =~ ^v[01]\.$number\.$number(-[a-z]+\.$number)?$ ]] || die "VERSION must look like v0.3.1, v1.0.0 or v1.1.0-rc.1"
[[ -z $(git status --porcelain) ]] || die "the checkout has uncommitted changes"
[[ -z $(git tag --list "${tags[@]}") ]] || die "$version is tagged already"
grep -qx '## Unreleased' CHANGELOG.md || die 'CHANGELOG.md has no "## Unreleased" section'
for module in $modules; do
  (cd "$module" && GOWORK=off go mod tidy -diff >&2) || die "$module/go.mod is not tidy: run make tidy"
done

trap 'git restore --staged --worktree .' ERR
perl -pi -e "s/^## Unreleased\$/## $version ($(date -u +%F))/" CHANGELOG.md
scripts/pin.sh "$version"
for module in $released; do
  for sibling in $released; do go mod edit -dropreplace "$repository/$sibling" "$module/go.mod"; done
  # A checkout of the tag then builds before the tags are pushed.
  go work edit -replace "$repository/$module@$version=./$module"
done
git commit --quiet --all -m "Release $version"
for tag in "${tags[@]}"; do git tag --annotate -m "RMQ $version" "$tag"; done

git restore --source HEAD~ go.work '*/go.mod'
scripts/pin.sh "$version"
git commit --quiet --all -m "Develop against the sibling folders again"
echo "Tagged $version. To publish it: git push --atomic --follow-tags"
