#!/bin/sh
# The tests drive the page in a second browser too, and skip that where there is none.
set -eu
if command -v apt-get >/dev/null; then
    sh scripts/apt-install.sh firefox-esr && exit
fi
echo "Firefox is not on PATH, so the page will be tested in Chromium alone." >&2
