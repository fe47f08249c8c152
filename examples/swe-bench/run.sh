#!/bin/sh
# Two models' made-up SWE-bench predictions and reports give a false completion rate for each.
# model-b is above 10%, so the check fails.
cd "$(dirname "$0")" || exit

counterfoil verify model-a model-b --map map.toml --accept-unsigned --max-false-completion 0.10
status=$?
echo "exit status $status"
test "$status" -eq 1
