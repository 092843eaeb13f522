name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  archive:
    strategy:
      matrix:
        # Each is built on its own kind of machine, so that it has been run before anyone downloads it.
        include:
          - {target: aarch64-apple-darwin, os: macos-15}
          - {target: x86_64-apple-darwin, os: macos-15-intel}
          - {target: aarch64-unknown-linux-musl, os: ubuntu-24.04-arm}
          - {target: x86_64-unknown-linux-musl, os: ubuntu-24.04}
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Check that the tag names this version
        run: test "$GITHUB_REF_NAME" = "v$(cargo pkgid --locked agent-system | sed 's/.*[#@]//')"
      - run: rustup target add "$TARGET"
      - name: Build the archive, install it and use it
        run: |
          archive=$(scripts/archive "$TARGET")
          scripts/check-packaging "$archive"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: target/dist/*.tar.gz*
          if-no-files-found: error

  publish:
    needs: archive
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Gather and check the checksums
        run: |
          cat ./*.sha256 >SHA256SUMS
          sha256sum --check SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
