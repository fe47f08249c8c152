"""Bridges read other tools' formats into records. The verdict knows no format.

A bridge is one module with a `FORMAT`, named on one line of its family's `__init__.py`.
"""
