"""Files and results hold sRGB bytes. Blender's attributes and glTF's hold linear light."""

import numpy as np

_LEVELS = np.arange(256) / 255
TO_LINEAR = np.where(_LEVELS < 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4).astype(np.float32)
