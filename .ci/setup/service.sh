# A browser for the pages, pdftotext to read them as printed, and schemathesis in an environment of its own.
apt_install chromium curl fonts-dejavu-core poppler-utils
export COUNTERFOIL_CHROMIUM=/usr/bin/chromium
export COUNTERFOIL_PDFTOTEXT=/usr/bin/pdftotext
"$PYTHON" -m venv "$WORK/schemathesis"
"$WORK/schemathesis/bin/pip" install --quiet schemathesis==4.32.5
export COUNTERFOIL_SCHEMATHESIS="$WORK/schemathesis/bin/schemathesis"
# An independent check of the pages' accessibility.
command -v npm >/dev/null || apt_install nodejs npm
npm install --prefix "$WORK/axe" --silent --no-audit --no-fund --ignore-scripts --save-exact axe-core@4.10.3
export COUNTERFOIL_AXE="$WORK/axe/node_modules/axe-core/axe.min.js"
