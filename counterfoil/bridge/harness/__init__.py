"""Results that an evaluation harness writes."""

MODULES = ("agentdojo",)
