from numpy.char import *  # noqa: F403
