"""The errors and warnings that users see."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class HyperFlowError(Exception):
    """A problem that the user can act on. Its text is one sentence."""


class FitWarning(UserWarning):
    """A doubt about a fit that was only a step towards the result, so that the result cannot carry it."""


class TermsWarning(UserWarning):
    """A model was used whose data does not allow commercial use."""


@contextmanager
def telling_warnings(tell: Callable[[str], None]) -> Iterator[None]:
    show_others = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any) -> None:
        if category in (FitWarning, TermsWarning):
            tell(str(message))
        else:
            show_others(message, category, *place)

    with warnings.catch_warnings(action="default", category=FitWarning):
        warnings.simplefilter("default", TermsWarning)
        warnings.showwarning = show  # type: ignore[assignment]
        yield


def as_sentence(error: Exception) -> str:
    """Any failure, in words to show instead of a traceback."""
    if isinstance(error, HyperFlowError):
        return str(error)
    if isinstance(error, MemoryError) or "can't allocate memory" in str(error):
        return "There is not enough memory for this job."
    detail = str(error).strip().partition("\n")[0].rstrip(".")
    return f"HyperFlow failed unexpectedly ({type(error).__name__}: {detail})."
