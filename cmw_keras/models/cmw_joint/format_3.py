"""Checkpoints and weights files of the preset as it was up to model format 3.

A `.keras` file that is opened brings its settings. These are loaded into a new model instead,
whose defaults have changed since.
"""

from collections.abc import Mapping
from typing import Any

from cmw_keras.models.cmw_joint.settings import CMWJointSettings
from cmw_keras.models.cmw_joint.stages import SPELLING
from cmw_keras.models.extension import compile_like
from cmw_keras.training import checkpoint_file
from cmw_keras.training.checkpoint import Checkpoint

EPOCHS = 5
# The first are built into the Keras graph. The second say how its tables become word vectors.
TRAINING = {"window": 5, "negatives": 3, "subsample": 1e-4, "parent_weight": 1, "weight_decay": 0}
VECTORS = {
    "stems": 3,
    "edges": (4, 6, -3),
    "stem_weight": 2.5,
    "output_weight": 0.75,
    "mixing": "sum",
    "whitening": 0.2,
    "retrofitting": 0,
}


def with_defaults(settings: CMWJointSettings, defaults: Mapping[str, Any]) -> CMWJointSettings:
    """Replaces today's defaults, and keeps what the user chose."""
    today = CMWJointSettings()
    left = [name for name in defaults if getattr(settings, name) == getattr(today, name)]
    return settings.override({name: defaults[name] for name in left})


def saved_run(settings: CMWJointSettings, checkpoint: Checkpoint | None) -> dict[str, Any] | None:
    """The checkpoint's run, if the call that now gives `settings` began it with other ones."""
    if not (checkpoint and checkpoint.resume):
        return None
    paths = [one.path for one in (checkpoint, checkpoint.for_stage(SPELLING)) if one.path.exists()]
    then = with_defaults(settings, TRAINING | VECTORS)
    if not paths or then.max_subwords != settings.max_subwords:
        return None
    run = {**settings.if_absent, **checkpoint_file.read_state(paths[0])["run"]}
    saved, former, current = (
        [own.get(name) for name in (*TRAINING, "stems", "edges")]
        for own in (run, then.to_dict(), settings.to_dict())
    )
    return run if saved == former != current else None


def resume(model: Any, run: Mapping[str, Any], corpus: Any, options: dict[str, Any]) -> Any:
    """Ends the run in a model with the former defaults, and gives `model` the result."""
    former = type(model)(with_defaults(model.settings, TRAINING | VECTORS), model.sizes)
    former.assets = model.assets
    pairs = compile_like(model, former)
    for own, other in pairs:
        other.assign(own)
    former.units.copy_from(model.units)
    if options.get("epochs") == model.recommended_epochs and run["epochs"] == EPOCHS:
        options = options | {"epochs": EPOCHS}
    history = former.fit(corpus, **options)
    model.settings, model.assets = with_defaults(model.settings, VECTORS), former.assets
    for own, other in pairs:
        own.assign(other)
    model.units.copy_from(former.units)
    model.spelling = None
    return history
