#!/usr/bin/env bash
# Runs the named modules' generators in a copy of the workspace, and fails if that changes a file.
set -euo pipefail
cd "$(dirname "$0")/.."

copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
mkdir "$copy/committed"
cp go.work* "$copy/committed"
sed -n 's|^[[:space:]]*\./||p' go.work | cut -d/ -f1 | sort -u | while read -r module; do cp -R "$module" "$copy/committed"; done
cp -R "$copy/committed" "$copy/generated"

cd "$copy"
for module in "$@"; do
  if ! (cd "generated/$module" && go generate ./...) >log 2>&1; then
    cat log >&2
    exit 1
  fi
  if ! diff -rq "committed/$module" "generated/$module" >&2; then
    echo "The generated code in $module is out of date. Run: make generate" >&2
    exit 1
  fi
done
