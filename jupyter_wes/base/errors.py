"""Errors whose message is written for the user."""


class WesError(Exception):
    """Something went wrong that the user can understand and usually mend."""


class BusyError(WesError):
    """Another turn holds the conversation."""


class StoppedError(WesError):
    """The user stopped a compaction or a settlement."""


class SymbolError(WesError):
    """A name matches no symbol, or several."""


class NoModelError(WesError):
    """No model is connected. The message says how to connect one."""


class ElsewhereError(WesError):
    """A conversation cannot be settled, since the settings no longer lead to where it was held."""


class PauseError(WesError):
    """A turn is paused, and the call under way is made again when it goes on."""


class LimitError(PauseError):
    """A turn is paused before a request that would pass a limit.

    `limits` names the settings that the user may pass. It is empty at an administrator's limit.
    """

    def __init__(self, message: str, limits: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.limits = limits
