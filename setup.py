"""Package metadata."""

from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="cmw-keras",
    version="0.1.0",
    description="A Keras 3 model zoo for word embeddings",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11",
    packages=find_packages(include=["cmw_keras", "cmw_keras.*"]),
    package_data={"cmw_keras": ["py.typed"]},
    install_requires=[
        "keras>=3.16",
        "tensorflow>=2.22",
        "numpy",
        "scipy",
        "h5py",
        "filelock",
        "joblib>=1.4",
        "nltk>=3.9",
        "regex",
        "requests",
        "mwparserfromhell",
        "defusedxml",
        "xopen",
        "rich",
        "typer>=0.29",
    ],
    extras_require={
        "gensim": ["gensim>=4.4"],
        "jax": ["jax"],
        "spacy": ["spacy>=3.8"],
        "notebooks": ["notebook", "ipywidgets"],
        "benchmarks": ["gensim>=4.4", "matplotlib", "morfessor"],
        "test": ["pytest", "pytest-xdist", "hypothesis", "gensim>=4.4", "jax", "spacy>=3.8"],
        "lint": ["ruff", "mypy"],
    },
    entry_points={"console_scripts": ["cmw-keras = cmw_keras.cli:main"]},
)
