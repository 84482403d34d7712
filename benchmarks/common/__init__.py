"""What several benchmarks share.

Timed processes import these modules, so each imports a part of the library only when it is used.
"""
