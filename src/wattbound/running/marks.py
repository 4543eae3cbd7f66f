"""The decorators by which users say what kind of method a function or a class is."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Literal, NamedTuple, TypeVar, overload

PolicyT = TypeVar("PolicyT", bound=Callable[..., object])
_ATTRIBUTE = "_wattbound_mark"


class Mark(NamedTuple):
    """`settings` are those of the simulator or the environment that plays it."""

    kind: Literal["policy", "agent"]
    settings: Mapping[str, object]


@overload
def online(policy: PolicyT, /) -> PolicyT: ...
@overload
def online(**settings: object) -> Callable[[PolicyT], PolicyT]: ...
def online(policy: PolicyT | None = None, /, **settings: object) -> object:
    """Mark an online policy: it gets a `View` of the present, and returns an `Action`.

    Args:
        policy: A function, or a class whose objects are called so. Each run then makes a new object.
        **settings: Those of the simulator, such as `allocator="own"` for `dvfs`.
    """
    mark = Mark("policy", settings)
    return partial(_marked, mark) if policy is None else _marked(mark, policy)


@overload
def agent(act: PolicyT, /) -> PolicyT: ...
@overload
def agent(**settings: object) -> Callable[[PolicyT], PolicyT]: ...
def agent(act: PolicyT | None = None, /, **settings: object) -> object:
    """Mark a trained agent, so that it runs as an online method in the problem's Gymnasium environment.

    Args:
        act: A function of an observation and the mask of legal actions, which returns an action.
        **settings: Those of `environment`, as they were in training.
    """
    mark = Mark("agent", settings)
    return partial(_marked, mark) if act is None else _marked(mark, act)


def _marked(mark: Mark, function: PolicyT) -> PolicyT:
    setattr(function, _ATTRIBUTE, mark)
    return function


def mark_of(function: object) -> Mark | None:
    mark: Mark | None = getattr(function, _ATTRIBUTE, None)
    return mark_of(function.func) if mark is None and isinstance(function, partial) else mark
