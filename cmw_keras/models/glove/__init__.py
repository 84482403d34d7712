"""Pennington et al.'s GloVe, trained on tiles of the co-occurrence matrix."""
