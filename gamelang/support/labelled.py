"""A NumPy array that knows the names of its axes and the labels along them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


class LabelledArray(np.ndarray):
    """An array with labels. Indexing it or computing with it gives a plain array.

    Attributes:
        coords: For each axis in order, its name and its labels.
    """

    coords: Mapping[str, Sequence[Any]] = {}

    def __new__(cls, values: np.ndarray, coords: Mapping[str, Sequence[Any]]) -> "LabelledArray":
        array = np.asarray(values).view(cls)
        array.coords = {name: list(labels) for name, labels in coords.items()}
        assert array.shape == tuple(map(len, array.coords.values()))
        return array

    @property
    def dims(self) -> tuple[str, ...]:
        """The names of the axes."""
        return tuple(self.coords)

    def sel(self, **labels: Any) -> Any:
        """Returns the part at some labels, given by the names of their axes, as in `joint.sel(row="rock")`.

        Raises:
            KeyError: If there is no such axis or label.
        """
        for name, label in labels.items():
            if label not in self.coords.get(name, ()):
                raise KeyError(f"there is no {name}={label!r}; the axes are {', '.join(self.dims)}")
        index = tuple(axis.index(labels[name]) if name in labels else slice(None) for name, axis in self.coords.items())
        rest = {name: axis for name, axis in self.coords.items() if name not in labels}
        return LabelledArray(self[index], rest) if rest else self[index]

    def to_pandas(self) -> Any:
        """Returns a `pandas.Series`, with a level of its index for each axis. It needs pandas."""
        import pandas

        index = pandas.MultiIndex.from_product(list(self.coords.values()), names=self.dims)
        return pandas.Series(np.asarray(self).ravel(), index)

    def to_xarray(self) -> Any:
        """Returns an `xarray.DataArray`. It needs xarray."""
        import xarray

        return xarray.DataArray(np.asarray(self), self.coords, self.dims)

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = np.asarray(array)
        return plain[()] if plain.ndim == 0 else plain

    def __reduce_ex__(self, protocol: Any) -> Any:
        if not self.coords:  # a view with other axes, such as a transpose
            return np.asarray(self).__reduce_ex__(protocol)
        return LabelledArray, (np.asarray(self), self.coords)

    def __repr__(self) -> str:
        axes = ", ".join(f"{name}: {len(labels)}" for name, labels in self.coords.items())
        return f"[{axes}]\n{np.asarray(self)!r}" if axes else repr(np.asarray(self))
