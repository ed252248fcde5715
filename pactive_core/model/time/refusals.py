"""The error that every reader of a schedule raises."""

from pactive_core.errors import InvalidValue


class Refusal(InvalidValue):
    """Why a text is no schedule, and texts like it that may be. `when.py` offers those that are."""

    def __init__(self, cause: str, *repairs: str) -> None:
        super().__init__(cause)
        self.repairs = repairs
