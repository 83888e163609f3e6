#!/usr/bin/env bash
# Shows test selection on a copy of fixtures/demo, a small Maven project. It changes nothing outside a temporary folder,
# apart from what Cargo builds and Maven downloads.
#
# Set GREENTEST to the path of a greentest program to use that one, instead of building it.
set -euo pipefail
checkout=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
# The resident Maven exits once its project has gone.
trap 'rm -rf "$scratch"' EXIT
cp -R "$checkout/fixtures/demo" "$scratch"

run_greentest() {
  printf '\n== %s\n' "$1"
  local program=(cargo run --quiet --manifest-path "$checkout/Cargo.toml" --)
  [ -z "${GREENTEST:-}" ] || program=("$GREENTEST")
  GREENTEST_HOME=$scratch/home "${program[@]}" --dir "$scratch/demo"
}

run_greentest "The first run records what each test class uses."
sed -i.old 's/100 + percent/percent + 100/' "$scratch/demo/src/main/java/shop/Cart.java"
rm "$scratch/demo/src/main/java/shop/Cart.java.old"
run_greentest "After an edit to Cart.totalWithTax(), only the class that uses it runs."
run_greentest "With no further edit, nothing runs."
