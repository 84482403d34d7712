"""Choosing pieces, and post-processing the vectors."""

import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes

from cmw_keras.embeddings.postprocessing import postprocessed
from cmw_keras.models.cmw_joint.settings import CMWJointSettings
from cmw_keras.models.cmw_joint.subwords import subword_names, subword_rows


def test_pieces_are_stems_and_the_edges_that_fit():
    settings = CMWJointSettings(stems=2, edges=(4, 6, -3))
    names = subword_names("Rewed", ["wed", "wed", "re-", "-d"], settings)
    assert names == ["wed", "re-", "<rewe", ">wed"]


def test_only_shared_pieces_get_rows_and_old_rows_stay():
    names = [["a", "b", "old"], ["a", "b", "c"], ["a", "d"], ["d", "e"]]
    words, settings = list("wxyz"), CMWJointSettings(stems=3)
    assert subword_rows(words, names, ["old"], 9, settings)[0] == ["old", "a", "b", "d"]
    assert subword_rows(words, names, ["old"], 2, settings)[1].tolist() == [
        [1, 0, -1],
        [1, -1, -1],
        [1, -1, -1],
        [-1, -1, -1],
    ]


@pytest.mark.parametrize("whitening", [0, 0.25, 1])
def test_postprocessing_mixes_centres_and_evens_out_the_singular_values(whitening):
    inputs, outputs = np.random.default_rng(0).normal(2, [1, 2, 3, 4], (2, 50, 4))
    settings = CMWJointSettings(output_weight=0.5, whitening=whitening).to_dict()
    settings |= {"mixing": "sum", "retrofitting": 0}
    counts = np.arange(50, 0, -1)
    ins, outs = (x - np.repeat(x, counts, axis=0).mean(axis=0) for x in (inputs, outputs))
    mixed = ins + 0.5 * outs * np.sqrt((ins**2).sum() / (outs**2).sum())
    left, values, right = np.linalg.svd(mixed, full_matrices=False)
    expected = left * values * (values / values[0]) ** -whitening @ right
    added = np.ones((3, 4))  # Untrained words decide nothing.
    found = postprocessed(
        np.vstack([inputs, added]), np.vstack([7 * outputs, added]), settings, counts
    )
    np.testing.assert_allclose(found[:50], expected, atol=1e-4)


@pytest.mark.parametrize("whitening", [0, 0.3, 1])
def test_pca_keeps_the_larger_half_of_the_axes_and_faces_the_inputs(whitening):
    inputs, outputs = np.random.default_rng(0).normal(2, [1, 2, 3, 4], (2, 50, 4))
    settings = CMWJointSettings(output_weight=0.5, whitening=whitening, retrofitting=0).to_dict()
    ins, outs = inputs - inputs.mean(axis=0), outputs - outputs.mean(axis=0)
    both = np.hstack([ins, 0.5 * outs * np.linalg.norm(ins) / np.linalg.norm(outs)])
    left, values, _ = np.linalg.svd(both, full_matrices=False)
    reduced = (left * values * (values / values[0]) ** -whitening)[:, :4]
    added = np.ones((3, 4))
    tables = np.vstack([inputs, added]), np.vstack([7 * outputs, added])
    found = postprocessed(*tables, settings, np.arange(50, 0, -1))[:50]
    np.testing.assert_allclose(found, reduced @ orthogonal_procrustes(reduced, ins)[0], atol=1e-4)
