# shellcheck shell=bash
# Harbor, SWE-bench, Terminal-Bench and an OpenTelemetry exporter, which write files for tests/harness to read.
export COUNTERFOIL_BENCHMARKS_PYTHON=$WORK/benchmarks/bin/python

if [[ ! -x $COUNTERFOIL_BENCHMARKS_PYTHON ]]; then
  "$(find_python 3.12)" -m venv "$WORK/benchmarks"
fi
"$COUNTERFOIL_BENCHMARKS_PYTHON" -m pip install --quiet --no-compile -r requirements/frameworks-benchmarks.txt
"$COUNTERFOIL_BENCHMARKS_PYTHON" -m pip install --quiet --no-compile --no-deps swebench==5.0.2 terminal-bench==0.2.18

command -v node >/dev/null || apt_install nodejs
