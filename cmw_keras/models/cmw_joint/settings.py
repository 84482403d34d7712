"""The options of `cmw_joint`, beyond those of joint learning."""

from dataclasses import dataclass

from cmw_keras.embeddings import postprocessing
from cmw_keras.errors import InputError
from cmw_keras.models.joint.settings import HIERARCHIES, OUTPUTS, JointSettings
from cmw_keras.models.settings import setting
from cmw_keras.training import optimizers


@dataclass(frozen=True, kw_only=True)
class CMWJointSettings(JointSettings):
    """Each option is described in docs/models/cmw-joint.md."""

    context: str = setting("skipgram", choices=("skipgram",))
    hierarchy: str = setting("document_vector", choices=HIERARCHIES)
    output: str = setting("negative_sampling", choices=OUTPUTS)
    optimizer: str = setting("adagrad", choices=optimizers.BY_NAME)
    window: int = setting(2, at_least=1, at_most=100)
    subsample: float = setting(3e-5, at_least=0, below=1)
    negatives: int = setting(6, at_least=1, at_most=1_000)
    parent_weight: float = setting(1.5, above=0)
    weight_decay: float = setting(0.75, at_least=0, at_most=10)
    tfidf_start: bool = False
    positions: int = setting(0, at_least=0, at_most=10)

    stems: int = setting(6, at_least=0, at_most=16)
    edges: tuple[int, ...] = setting((), at_least=-32, at_most=32)
    spelling_units: int = setting(64, at_least=1, at_most=1_024)
    spelling_epochs: int = setting(2, at_least=1)

    stem_weight: float = setting(1.0, at_least=0, at_most=100)
    output_weight: float = setting(1.2, at_least=0, at_most=100)
    centred: bool = True
    mixing: str = setting("pca", choices=("pca", "sum"))
    whitening: float = setting(0.3, at_least=0, at_most=1)
    retrofitting: float = setting(0.15, at_least=0, at_most=100)

    after_training = postprocessing.SETTINGS
    naming_rows = ("stems", "edges")

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 in self.edges or len(set(self.edges)) < len(self.edges):
            raise InputError(
                "`edges` must be distinct lengths, such as (4, -3) for a word's first 4 and last 3 "
                f"letters, or () for none. Received: {self.edges}."
            )

    @property
    def max_subwords(self) -> int:
        """The most subwords of one word."""
        return self.stems + len(self.edges)
