# The Agent Governance Toolkit writes agt-mcp receipts for tests/signed. Its dependencies would
# downgrade cryptography, and the module that we use needs none of them, so it gets a folder of its own.
if [ ! -d "$WORK/agt/mcp_receipt_governed" ]; then
    "$PYTHON" -m pip install --quiet --no-deps --target "$WORK/agt" agent-governance-toolkit-protocols==5.0.0
fi
export COUNTERFOIL_AGT_PATH="$WORK/agt"
