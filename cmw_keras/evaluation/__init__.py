"""Scoring word vectors on similarity and analogy benchmarks. Nothing here needs Keras."""

from cmw_keras.evaluation.benchmark import Benchmark, read_benchmark
from cmw_keras.evaluation.results import Comparison, Result, compare_results
from cmw_keras.evaluation.scoring import compare, evaluate

__all__ = [
    "Benchmark",
    "Comparison",
    "Result",
    "compare",
    "compare_results",
    "evaluate",
    "read_benchmark",
]
