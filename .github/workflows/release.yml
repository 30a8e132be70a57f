# Builds the binaries of a tag such as v0.2.0, and attaches them to its release.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          # The oldest runners that are not about to retire, so that the binaries ask for no newer C library than they must.
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-latest, target: aarch64-apple-darwin }
          - { runner: macos-latest, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - name: Install Rust
        run: rustup toolchain install 1.95 --profile minimal --target "$TARGET" && rustup default 1.95
      - name: Build
        run: cargo build --locked --profile dist --target "$TARGET"
      - name: Play a whole run
        if: matrix.target != 'x86_64-apple-darwin'
        run: PATH="$PWD/target/$TARGET/dist:$PATH" git tron sim project-goal
      - name: Pack
        run: |
          archive="git-tron-$GITHUB_REF_NAME-$TARGET.tar.gz"
          tar -czf "$archive" -C "target/$TARGET/dist" git-tron tron
          shasum -a 256 "$archive" >"$archive.sha256"
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: git-tron-*.tar.gz*

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes "CHANGELOG.md lists what this version can do." git-tron-*
