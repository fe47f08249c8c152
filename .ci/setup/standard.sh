# The standards' own software that is not on the test environment's path: the x402 SDK, a Lightning
# invoice encoder, an Ethereum library, and merkletools, whose dependency pysha3 no longer builds.
command -v npm >/dev/null || apt_install nodejs npm
export COUNTERFOIL_STANDARD_TOOLS="$WORK/standard"
mkdir -p "$COUNTERFOIL_STANDARD_TOOLS"
npm install --prefix "$COUNTERFOIL_STANDARD_TOOLS" --silent --no-audit --no-fund --ignore-scripts --save-exact \
    @x402/extensions@2.29.0 bolt11@1.4.1 viem@2.58.13
"$PYTHON" -m pip install --quiet --no-deps --upgrade --target "$COUNTERFOIL_STANDARD_TOOLS/python" merkletools==1.0.3
