# Runs the lints and `cargo test` on Linux and macOS. `.ci/run` has the slower checks.
name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - name: Install Rust
        run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - name: Install what the tests of Linux need
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install -y bubblewrap strace
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install what the tests of Linux need
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install -y bubblewrap strace
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Check the formatting
        run: cargo fmt --check
      - name: Lint
        run: cargo clippy --locked --all-targets -- --deny warnings
      - name: Test
        run: cargo test --locked
