from .interference import flanker as flanker
from .psychophysics import constant_stimuli as constant_stimuli
from .psychophysics import staircase as staircase
from .rotation import mental_rotation as mental_rotation
