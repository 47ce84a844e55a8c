#!/usr/bin/env bash
# Usage: fetch-stores.sh DIR
# Puts conda-forge's Valkey and MinIO into DIR/bin, for the tests of image_store and image_lease. Without
# micromamba those use the servers on PATH, or are skipped.
set -euo pipefail
[ -x "$1/bin/valkey-server" ] && [ -x "$1/bin/minio" ] && exit 0
if ! command -v micromamba >/dev/null || ! micromamba create -q -y -p "$1" -c conda-forge valkey-server minio-server; then
    echo "conda-forge is out of reach. What needs valkey-server (or redis-server) or minio on PATH is skipped without them." >&2
fi
