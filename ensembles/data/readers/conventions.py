"""What a model stores about its training file, so that a new one is read alike."""

from typing import Self

from ensembles.core.component import Options
from ensembles.data.readers.column_types import Number
from ensembles.data.readers.schema import Schema
from ensembles.data.readers.sheets import Encoded, Layout


class Conventions(Layout):
    """How the training file was read. This is no part of a run's identity."""

    columns: int | None = None
    """The file's number of columns, where they are told apart by position."""
    missing: tuple[str, ...] = ()
    """The setting `dataset.missing`."""
    white: float | None = None
    """The level of white in images with more than 8 bits."""
    dimmest: float | None = None
    """The brightest level of the dimmest of those images."""
    inputs: Schema = Schema()
    target: Number | None = None

    @classmethod
    def of_settings(cls, dataset: Options) -> Self:
        """The conventions that a data set's settings state, which are all that is known of a run that stored none."""
        if not isinstance(dataset, Encoded):  # An extension's settings may have these names and other meanings.
            return cls()
        shared_names = {*Layout.model_fields, "missing"}
        settings = {name: value for name, value in dataset if name in shared_names}
        return cls(**settings)
