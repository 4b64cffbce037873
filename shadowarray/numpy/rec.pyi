from numpy.rec import *  # noqa: F403
