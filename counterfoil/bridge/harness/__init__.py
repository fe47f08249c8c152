"""Results that an evaluation harness writes."""

MODULES = ("inspect", "agentdojo", "tau_bench", "swe_bench", "harbor", "junit", "aon")
