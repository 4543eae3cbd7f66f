"""The errors that users meet, and the wording that their messages share."""

import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

# Warnings go to standard error, unless the user sets up logging otherwise.
LOG = logging.getLogger("wattbound")


class InputError(ValueError):
    """Bad input. The message names the file, the place and the remedy."""


class InvalidAnswer(InputError):
    """A well-formed solution or certificate that breaks a rule of its problem."""


class DoesNotApply(InputError):
    """A method cannot serve this instance, such as one that is too large for it. Default runs skip the method."""


class NoModel(DoesNotApply):
    """No model on hand for this `learner` `fits` the instance's set-up."""

    learner: str
    fits: dict[str, object]


class NothingToDo(DoesNotApply):
    """The instance lacks the feature that the method is for. A default table leaves the method out, without a word."""


class Stuck(DoesNotApply):
    """A method's own decisions left it no way to go on. In a gap table, it gets a row with this error."""


class BoundError(RuntimeError):
    """An oracle contradicted the evaluator. This is a fault in wattbound, never in the input."""


class BelowTheBound(BoundError):
    """A valid solution costs less than a bound."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones."""
    names = list(known)
    close = get_close_matches(name.lower(), names, n=1)
    hint = f' Did you mean "{close[0]}"?' if close else ""
    return InputError(f'There is no {kind} "{name}".{hint} Choose from: {", ".join(names)}.')


def some(names: Collection[object], most: int = 3) -> str:
    """The first few names, quoted, and how many follow."""
    shown = ", ".join(f'"{name}"' for name in list(names)[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


@contextmanager
def hearing_ctrl_c() -> Iterator[None]:
    """Ctrl-C on the way into or out of a compiled kernel comes out as the cause of another error."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, KeyboardInterrupt):
            cause = cause.__cause__
        if cause is None:
            raise
        raise KeyboardInterrupt from None
