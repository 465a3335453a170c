#!/bin/sh
# The tests drive the page in a real browser.
set -eu
if command -v apt-get >/dev/null; then
    exec sh scripts/apt-install.sh chromium-headless-shell
fi
echo "The tests need chromium on PATH: install it with your package manager." >&2
exit 1
