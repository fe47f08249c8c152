# shellcheck shell=bash
# Node, the type checker and a real browser, for the JavaScript verifier.

if ! command -v node >/dev/null || ! command -v npm >/dev/null; then
    apt_install nodejs npm
fi
if [ ! -x /usr/bin/chromium ]; then
    apt_install chromium
fi
# Debian 12 has Node 18, which has no global WebCrypto.
if [ "$(node -p 'parseInt(process.versions.node)')" -lt 20 ]; then
    [ -x "$WORK/node/bin/node" ] || micromamba create -q -y -p "$WORK/node" -c conda-forge nodejs=20 >/dev/null
    export PATH="$WORK/node/bin:$PATH"
fi
(cd js && npm ci --ignore-scripts --no-audit --no-fund)
export COUNTERFOIL_JS=1
