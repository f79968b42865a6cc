"""Errors whose message is written for the user: the cause, then the fix."""


class LabelPipelineError(Exception):
    """Base of every error that the command line shows without a traceback."""


class ConfigError(LabelPipelineError, ValueError):
    """`labels.toml` or an argument is wrong."""


class InputError(LabelPipelineError, ValueError):
    """A user's file cannot be read without guessing."""


class EmptyFileError(InputError):
    """A price file holds no price."""


class OutageError(LabelPipelineError):
    """The price service failed, which says nothing about whether prices exist."""


class StoreError(LabelPipelineError):
    """The output folder cannot be read or written."""


class StaleError(StoreError, ValueError):
    """Stored data that is needed is missing, damaged or out of date."""


class ValidationError(StoreError):
    """A table broke its schema or its keys, so it was not written."""

    def __init__(self, check: str, message: str) -> None:
        super().__init__(message)
        self.check = check


def explain(error: LabelPipelineError | OSError) -> str:
    """The message for the user. A failure of the disk or network is not their file's fault."""
    if isinstance(error, LabelPipelineError):
        return str(error)
    where = f" ({error.filename})" if error.filename else ""
    return (
        f"{error.strerror or error}{where}. No stored file is half written; "
        "run again once that is mended."
    )
