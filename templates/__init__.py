"""Ready-made analyses. Each takes a table and the names of its columns, and returns a fit."""

from .consumer_choice import consumer_choice
from .flanker import flanker
from .forced_choice import forced_choice
from .item_response import item_response
from .lba import lba
from .mental_rotation import mental_rotation
from .psychophysics import constant_stimuli, staircase

__all__ = [
    "constant_stimuli",
    "consumer_choice",
    "flanker",
    "forced_choice",
    "item_response",
    "lba",
    "mental_rotation",
    "staircase",
]
