# Copy to .github/workflows/test.yml, and set the repository variable GREENTEST_RELEASE to the URL under which a
# release of greentest has its archives.
name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  plan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with: { distribution: temurin, java-version: 21, cache: maven }
      - run: |
          mkdir -p "$RUNNER_TEMP/shared/bin" && cd "$RUNNER_TEMP"
          name=greentest-$(uname -m)-unknown-linux-gnu
          curl -fsSL --remote-name-all "$URL/$name.tar.gz" "$URL/$name.tar.gz.sha256"
          sha256sum -c "$name.tar.gz.sha256"
          tar -xzf "$name.tar.gz" -C shared/bin --strip-components 1 "$name/greentest"
        env:
          URL: ${{ vars.GREENTEST_RELEASE }}
      - uses: actions/cache/restore@v4
        with:
          path: ${{ runner.temp }}/shared/store
          key: greentest-store-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: greentest-store-
      - run: |
          shared=$RUNNER_TEMP/shared
          if [ -e "$shared/store" ]; then "$shared/bin/greentest" import "$shared/store"; fi
          "$shared/bin/greentest" plan --json > "$shared/plan.json"
          "$shared/bin/greentest" export "$shared/store"
      - uses: actions/upload-artifact@v4
        with:
          name: shared
          path: ${{ runner.temp }}/shared

  test:
    needs: plan
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    env:
      GREENTEST_SHARD: ${{ matrix.shard }}/4
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with: { distribution: temurin, java-version: 21, cache: maven }
      - uses: actions/download-artifact@v4
        with:
          name: shared
          path: ${{ runner.temp }}/shared
      - run: |
          shared=$RUNNER_TEMP/shared
          chmod +x "$shared/bin/greentest"
          "$shared/bin/greentest" import "$shared/store"
          "$shared/bin/greentest" --shard-plan "$shared/plan.json" --junit "$RUNNER_TEMP/out/junit.xml"
      - if: ${{ !cancelled() }}
        run: |
          "$RUNNER_TEMP/shared/bin/greentest" export "$RUNNER_TEMP/out/store"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/out

  report:
    needs: [plan, test]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: ${{ runner.temp }}
      - run: |
          shared=$RUNNER_TEMP/shared
          chmod +x "$shared/bin/greentest"
          "$shared/bin/greentest" import "$RUNNER_TEMP"/shard-*/store
          "$shared/bin/greentest" export "$shared/store"
          "$shared/bin/greentest" report --html "$RUNNER_TEMP/energy.html" --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/cache/save@v4
        with:
          path: ${{ runner.temp }}/shared/store
          key: greentest-store-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        with:
          name: energy
          path: ${{ runner.temp }}/energy.html
