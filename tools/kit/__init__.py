"""Building blocks for test evidence, written from the specification.

Nothing here imports `counterfoil`: a mistake shared with the verifier would hide from the vectors.
"""
