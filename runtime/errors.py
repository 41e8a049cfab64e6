"""The errors that users see."""


class HyperFlowError(Exception):
    """A problem that the user can act on. Its text is one sentence."""


def as_sentence(error: Exception) -> str:
    """Any failure, in words to show instead of a traceback."""
    if isinstance(error, HyperFlowError):
        return str(error)
    if isinstance(error, MemoryError) or "can't allocate memory" in str(error):
        return "There is not enough memory for this job."
    detail = str(error).strip().partition("\n")[0].rstrip(".")
    return f"HyperFlow failed unexpectedly ({type(error).__name__}: {detail})."
