"""The options of `cmw_joint`, beyond those of joint learning."""

from dataclasses import dataclass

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
    negatives: int = setting(3, at_least=1, at_most=1_000)
    tfidf_start: bool = False
    positions: int = setting(0, at_least=0, at_most=10)

    stems: int = setting(3, at_least=0, at_most=16)
    edges: tuple[int, ...] = setting((4, 6, -3), at_least=-32, at_most=32)
    spelling_units: int = setting(64, at_least=1, at_most=1_024)
    spelling_epochs: int = setting(2, at_least=1)

    stem_weight: float = setting(2.5, at_least=0, at_most=100)
    output_weight: float = setting(0.75, at_least=0, at_most=100)
    centred: bool = True
    whitening: float = setting(0.2, at_least=0, at_most=1)

    after_training = ("stem_weight", "output_weight", "centred", "whitening")

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 in self.edges or len(set(self.edges)) < len(self.edges):
            raise InputError(
                "`edges` must be distinct lengths, such as (4, -3) for a word's first 4 and last 3 "
                f"letters, or () for none. Received: {self.edges}."
            )

    @property
    def slots(self) -> int:
        """The most pieces of one word."""
        return self.stems + len(self.edges)
