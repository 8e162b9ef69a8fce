#!/bin/sh
# Builds and tries the addon inside a Node image: an old Debian for a low glibc, or Alpine for musl.
set -eu

if command -v apk >/dev/null; then
  apk add --no-cache build-base curl
  # A static C runtime cannot go into a shared library.
  export RUSTFLAGS="-C target-feature=-crt-static"
fi
curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --profile minimal
PATH="$HOME/.cargo/bin:$PATH" npm start
