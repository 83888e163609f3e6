# Pushing a tag such as v0.1.0 publishes a release with an archive for each platform.
name: release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

jobs:
  archive:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    env:
      RUSTUP_TOOLCHAIN: '1.95'
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with: { distribution: temurin, java-version: 17 }
      - if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2
        with: { init-shell: none, micromamba-binary-path: '${{ runner.temp }}/bin/micromamba' }
      - run: |
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Check that the tag is the crate's version
        run: grep -x "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - if: runner.os == 'macOS'
        run: cargo test --locked
      - run: .ci/package "$RUNNER_TEMP/archives"
      - run: .ci/try-archive "$RUNNER_TEMP"/archives/*.tar.gz
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: ${{ runner.temp }}/archives

  publish:
    needs: archive
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: { path: archives, merge-multiple: true }
      - run: gh release create "$GITHUB_REF_NAME" archives/* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
