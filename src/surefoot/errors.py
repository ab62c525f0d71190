"""Failures, typed where they arise. The message of each is one line that a user can act on."""


class SurefootError(Exception):
    """An expected failure: the command line prints it without a traceback."""


class SettingsError(SurefootError):
    """A flag, a variable or the configuration file is wrong."""


class InvalidRequest(SurefootError):
    """A client's request cannot be read. The message names the field."""


class BackendError(SurefootError):
    """A request to an inference server failed."""


class Overflow(BackendError):
    """The prompt does not fit the window. Clients compact on this exact wording."""

    def __init__(self, tokens: int, limit: int) -> None:
        super().__init__(f"prompt is too long: {tokens} tokens > {limit} maximum")
        self.tokens = tokens
        self.limit = limit


class Loading(BackendError):
    """The server is up, but its model is not ready yet."""


class Unreachable(BackendError):
    """No connection could be made."""


class Dropped(BackendError):
    """The connection ended, or fell silent, before the reply did."""


class Garbled(BackendError):
    """What the model wrote could not be parsed before it reached the guard. Asking again may help."""

    def __init__(self, message: str, advice: str = "") -> None:
        super().__init__(message)
        self.advice = advice  # for the model


class Rejected(BackendError):
    """The server refused the request for a reason other than its size."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status
