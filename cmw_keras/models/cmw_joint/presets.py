"""The preset that we recommend."""

from cmw_keras.models.cmw_joint.model import CMWJoint
from cmw_keras.models.cmw_joint.settings import CMWJointSettings
from cmw_keras.models.settings import Preset

PRESETS = {
    "cmw_joint": Preset(
        model_class=CMWJoint,
        settings=CMWJointSettings(),
        description="Recommended: skip-gram over words and their stems, with document vectors",
        paper="Ours, from Li and Lyons 2016 and Wang, Sudoh and Nagata 2015",
    )
}
