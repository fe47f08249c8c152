#!/bin/sh
# A made-up Harbor job. Its own result.json and those of its three trials describe the same trials,
# and each is counted once. One of them failed, so the check fails.
cd "$(dirname "$0")" || exit

counterfoil verify job --accept-unsigned
status=$?
echo "exit status $status"
test "$status" -eq 1
