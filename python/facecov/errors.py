"""The exceptions that facecov raises on purpose. Their messages are written for the user."""


class FacecovError(Exception):
    """Something that the user can mend: a device, a download, a cache."""


class InputError(FacecovError, ValueError):
    """A bad file or argument. The message names it and the cause."""
