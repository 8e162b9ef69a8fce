name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    outputs:
      targets: ${{ steps.list.outputs.targets }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - run: rustup update stable
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0 && bash .ci/run
      - id: list
        run: echo "targets=$(jq -c . npm/targets.json)" >> "$GITHUB_OUTPUT"

  build:
    needs: check
    strategy:
      fail-fast: false
      matrix:
        target: ${{ fromJSON(needs.check.outputs.targets) }}
    name: ${{ matrix.target.name }}
    runs-on: ${{ matrix.target.runner }}
    steps:
      - uses: actions/checkout@v5
      - if: matrix.target.image
        env:
          IMAGE: ${{ matrix.target.image }}
        run: docker run --rm -v "$PWD:/retread" -w /retread "$IMAGE" sh scripts/build-in-container.sh
      - if: ${{ !matrix.target.image }}
        uses: actions/setup-node@v5
        with:
          node-version: 20
      - if: ${{ !matrix.target.image }}
        shell: bash
        run: rustup update stable && npm start
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target.name }}
          path: retread.${{ matrix.target.name }}.node
          if-no-files-found: error

  publish:
    needs: build
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - uses: actions/download-artifact@v5
        with:
          path: binaries
          merge-multiple: true
      - run: test "v$(jq -r .version package.json)" = "$GITHUB_REF_NAME"
      - run: rustup update stable && npm ci && node scripts/release.mjs binaries
      - name: Publish the platforms, then the package that needs them
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          for name in $(jq -r '.[].name' npm/targets.json) retread; do npm publish "./npm/$name"; done
