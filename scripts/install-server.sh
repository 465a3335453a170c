#!/bin/sh
# Install a server that the tests start: `install-server.sh PACKAGE FOLDER`.
# conda-forge comes first because it needs no root.
set -eu
package=$1 folder=$2
for conda in micromamba mamba conda; do
    if command -v "$conda" >/dev/null; then
        exec "$conda" create -q -y -p "$PWD/$folder" --override-channels -c conda-forge "$package"
    fi
done
if command -v apt-get >/dev/null; then
    exec sh scripts/apt-install.sh "$package"
fi
echo "The tests need $package on PATH: install it with your package manager." >&2
exit 1
