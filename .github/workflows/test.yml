name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  lint:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile default
      - run: cargo fmt --all --check
      - run: cargo clippy --workspace --all-targets --locked -- -D warnings
      - run: rustup target add aarch64-apple-darwin && scripts/check-macos
      - run: shellcheck install.sh .ci/run scripts/*

  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: mamba-org/setup-micromamba@v2
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install -y dbus-daemon direnv git-absorb git-lfs gnome-keyring gpgsm libsecret-tools \
            openssh-server python3-venv socat strace tmux zsh
          # The tests of a host's sandbox make a PID namespace, which Ubuntu keeps from ordinary users.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      # On macOS, only a gh built with Go 1.27 or later reads SSL_CERT_FILE, and so trusts the mock of GitHub.
      - if: runner.os == 'macOS'
        run: brew update && brew install direnv git-absorb git-lfs gnupg tmux
      - name: Test with the git and gh that scripts/tools pins
        run: TEST_GIT=$(scripts/tools conda-git) TEST_GH=$(scripts/tools conda-gh) scripts/test-all
      - run: scripts/check-packaging
