"""The error that users can mend themselves."""


class InputError(ValueError):
    """A file, array or option is unusable. The message names it and the cause."""
