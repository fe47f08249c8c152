# shellcheck shell=bash
# The agent frameworks get an environment of their own, so that the main one shows that we need none of them.

if [ ! -x "$WORK/frameworks/bin/python" ]; then
  "$PYTHON" -m venv "$WORK/frameworks"
fi
export COUNTERFOIL_FRAMEWORKS_PYTHON="$WORK/frameworks/bin/python"
"$COUNTERFOIL_FRAMEWORKS_PYTHON" -m pip install --quiet --no-compile -r requirements/frameworks.txt --editable .

# The git observer is tested against a real remote.
command -v git >/dev/null || apt_install git
