name: Test

on:
  push:
    branches: ["**"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - run: rustup update stable
      - if: runner.os == 'Linux'
        name: Everything, with the user namespaces that the tests run in
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0 && bash .ci/run
      - if: runner.os != 'Linux'
        name: The tests that need no real agent, pseudo-terminal or browser
        run: |
          node scripts/setup.mjs
          cargo test --release --locked
          node scripts/test.mjs $(grep -LE 'real-agents|support/(pi|claude|terminal|browser|viewer-page|postgres)\.mjs' __test__/*.test.mjs)
