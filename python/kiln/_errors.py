"""The exceptions that Kiln raises."""


class Error(RuntimeError):
    """Any failure of Kiln: those below, a checked launch's finding, or one of the driver."""

    __module__ = "kiln"


class SourceError(Error):
    """A kernel's source or bundle is wrong, or cannot be read."""

    __module__ = "kiln"


class ArgumentError(Error, ValueError):
    """A call was refused, and nothing ran. The message names the argument."""

    __module__ = "kiln"
