"""Package metadata."""

from pathlib import Path

from setuptools import find_packages, setup

GENSIM, JAX, SPACY = "gensim>=4.4", "jax>=0.10", "spacy>=3.8"
SKLEARN = "scikit-learn>=1.6"
TEXT_PEERS = ["bm25s", "tantivy", "onnxruntime", "tokenizers<1", "huggingface_hub"]

setup(
    name="cmw-keras",
    version="0.3.0",
    description="A Keras 3 model zoo for word embeddings",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11",
    packages=find_packages(include=["cmw_keras", "cmw_keras.*"]),
    package_data={"cmw_keras": ["py.typed"]},
    # `make test-install RESOLUTION=lowest-direct` tries these bounds.
    install_requires=[
        "keras>=3.16,<3.17",  # cmw_keras/backend/keras_internals.py uses private names.
        "tensorflow>=2.22",
        "numpy>=2.0",
        "scipy>=1.15",
        "numba>=0.61.2",
        "h5py>=3.12",
        "matplotlib>=3.9.2",
        "filelock>=3.16",
        "joblib>=1.4",
        "xxhash>=3.4",
        "threadpoolctl>=3.5",
        "PyStemmer>=3.0",
        "numkong>=7.8,<8",
        "nltk>=3.9.1",
        "rapidfuzz>=3.10",
        "regex>=2024.11.6",
        "requests>=2.32.3",
        "mwparserfromhell>=0.7",
        "defusedxml>=0.7.1",
        "lxml>=6.0",  # Its wheels are the first whose parser tokenizes as HTML5 does.
        "xopen[zstd]>=2.0.2",
        "langcodes>=3.4",
        "sentence-splitter>=1.4",
        "rich>=14.0",
        "typer>=0.29",
    ],
    extras_require={
        "gensim": [GENSIM],
        # psutil is for the accelerator benchmark, which is the first thing to run on a GPU.
        "gpu": ["tensorflow[and-cuda]; sys_platform == 'linux'", "psutil"],
        "jax": [JAX],
        "sklearn": [SKLEARN],
        "spacy": [SPACY],
        "notebooks": [GENSIM, "notebook"],
        "benchmarks": [GENSIM, SKLEARN, "morfessor", "psutil", "fasttext-numpy2", *TEXT_PEERS],
        "test": [
            GENSIM,
            JAX,
            SKLEARN,
            SPACY,
            "pandas",
            "psutil",
            "pytest",
            "pytest-xdist",
            "hypothesis",
            "ipython",
            "tensorboard",
        ],
        # MkDocs 2 drops plugins. ruff formats the signatures.
        "docs": ["mkdocs>=1.6,<2", "mkdocs-material>=9.6,<10", "mkdocstrings-python>=2,<3", "ruff"],
        "lint": ["ruff", "mypy", "import-linter"],
    },
    entry_points={"console_scripts": ["cmw-keras = cmw_keras.cli:main"]},
)
