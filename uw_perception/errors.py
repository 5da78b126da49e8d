"""The package's one error type."""


class UserError(Exception):
    """Something the user can put right. The message is one line that names the cause."""
