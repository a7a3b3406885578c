"""What a user can put right in a dataset or a run."""

from seamask.errors import SeamaskError


class DatasetError(SeamaskError):
    """A dataset cannot be used as it is."""


class RunError(SeamaskError):
    """A run's folder, weights or checkpoint cannot be used."""
