# shellcheck shell=bash
# Harbor, SWE-bench, Terminal-Bench and an OpenTelemetry exporter, which write files for tests/harness to read.
export COUNTERFOIL_BENCHMARKS_PYTHON=$WORK/benchmarks/bin/python

if [[ ! -x $COUNTERFOIL_BENCHMARKS_PYTHON ]]; then
  for python312 in python3.12 "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.12*/bin/python ""; do
    "$python312" -c 'import ensurepip' 2>/dev/null && break
  done
  if [[ $python312 ]]; then
    "$python312" -m venv "$WORK/benchmarks"
  else
    micromamba create --quiet --yes --prefix "$WORK/benchmarks" --channel conda-forge python=3.12 pip
  fi
fi
"$COUNTERFOIL_BENCHMARKS_PYTHON" -m pip install --quiet --no-compile -r requirements/frameworks-benchmarks.txt
"$COUNTERFOIL_BENCHMARKS_PYTHON" -m pip install --quiet --no-compile --no-deps swebench==5.0.2 terminal-bench==0.2.18

command -v node >/dev/null || apt_install nodejs
