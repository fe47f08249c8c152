#!/bin/sh
# A made-up A2A task says "completed". The JUnit report of its tests refutes that, so the check fails.
cd "$(dirname "$0")" || exit

counterfoil verify task.json report.xml --map map.toml --accept-unsigned
status=$?
echo "exit status $status"
test "$status" -eq 1
