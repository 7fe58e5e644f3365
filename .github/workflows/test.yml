name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    # The runner's own MySQL would conflict with MariaDB, and Ubuntu packages Chromium only as a snap.
    container:
      image: rust:1.100-bookworm
      options: --init --shm-size=1g
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 26
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: rustup component add clippy rustfmt
      - run: apt-get update && apt-get install -y --no-install-recommends python3-venv
      - uses: Swatinem/rust-cache@v2
      - run: .ci/run

  install:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - run: rustup toolchain install 1.100 --profile minimal && rustup default 1.100
      - run: cargo package --locked --no-verify && tar -xzf target/package/offcut-*.crate -C "$RUNNER_TEMP"
      - run: cargo install --locked --debug --path "$RUNNER_TEMP"/offcut-*/
      - run: scripts/try-binary offcut
      - run: git branch --force to-install && cargo install --locked --debug --force --git "file://$PWD" --branch to-install
      - run: scripts/try-binary offcut

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - run: docker build --tag offcut .
      - run: docker run --rm offcut demo --dir demo
      - run: docker run --rm --entrypoint pg_dump offcut --version
