from .consumer_choice import consumer_choice as consumer_choice
from .flanker import flanker as flanker
from .forced_choice import forced_choice as forced_choice
from .item_response import item_response as item_response
from .lba import lba as lba
from .mental_rotation import mental_rotation as mental_rotation
from .psychophysics import constant_stimuli as constant_stimuli
from .psychophysics import staircase as staircase
