"""The everyday methods of `numpy.ndarray`."""

from ..._graph.handle import Handle


class NumpyMethods(Handle):
    __slots__ = ()
    __array_priority__ = 100
