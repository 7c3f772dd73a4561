from .forced_choices import forced_choice as forced_choice
from .interference import flanker as flanker
from .item_models import item_response as item_response
from .psychophysics import constant_stimuli as constant_stimuli
from .psychophysics import staircase as staircase
from .purchases import consumer_choice as consumer_choice
from .races import lba as lba
from .rotation import mental_rotation as mental_rotation
