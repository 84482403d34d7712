"""What the explicit model ends in: its sparse matrix, which is also all that it keeps."""

from scipy import sparse

from cmw_keras.embeddings.export import Export
from cmw_keras.models.assets import Assets
from cmw_keras.models.exporting import word_draft


def draft(name: str, assets: Assets, matrix: sparse.csr_array) -> Export:
    return word_draft(name, assets, {"words": matrix}, matrix.shape[1])
