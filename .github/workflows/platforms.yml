# The tests on real Windows, macOS and ARM machines, and under Miri. docs/platforms.md says what has run so far.
name: platforms

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  CARGO_INCREMENTAL: 0
  TESTS: --lib --test api --test process --test trace --test trace_files --test trace_spans --test model

defaults:
  run:
    shell: bash

jobs:
  native:
    strategy:
      fail-fast: false
      matrix:
        runner: [windows-2025, windows-11-arm, macos-15, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install stable --profile minimal --no-self-update && rustup default stable
      - name: Tests
        run: xargs cargo test --locked --package vgjs --no-fail-fast <<<"$TESTS"
      # A missing fence shows only in optimised code, on a processor that reorders.
      - name: Optimised tests
        run: cargo test --locked --package vgjs --no-fail-fast --release --test api
      - name: Random programs for five minutes
        run: cargo test --locked --package vgjs --release --test model
        env:
          VGJS_MODEL_SECONDS: 300

  miri:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    env:
      # The tests leak their probes, and the global runtime's threads never end.
      MIRIFLAGS: -Zmiri-disable-isolation -Zmiri-ignore-leaks -Zmiri-num-cpus=2
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install nightly --profile minimal --component miri,rust-src --no-self-update
      - run: cargo +nightly miri test --locked --package vgjs --lib
      - run: cargo +nightly miri test --locked --package vgjs --test api -- soundness allocators
