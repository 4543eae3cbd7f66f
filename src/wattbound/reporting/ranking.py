"""Which methods are better than which. A small gap means little waste, and says nothing of that.

One method beats another on an instance only if it is no worse in the objective, the service and the lateness, and
better in one of them.
"""

import pandas as pd

_CRITERIA = ("objective", "service", "lateness_s")
# Objectives that differ by less than this share are one figure, summed in two orders.
_SAME = 1e-9


def by_instance(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Each method's mean over its seeds, indexed by method and instance."""
    unit = "instance_sha256" if "instance_sha256" in table else "instance"
    figures = table.reindex(columns=columns).astype(float)
    return figures.groupby([table.method, table[unit]], sort=False).mean()


def standings(table: pd.DataFrame) -> pd.DataFrame:
    """The criteria by method and instance, where the method has a result.

    A problem with no deadlines has no lateness.
    """
    return by_instance(table, list(_CRITERIA)).dropna(subset="objective").fillna(0)


def no_worse(first: pd.DataFrame, second: pd.DataFrame) -> pd.Series:
    """By instance, for two methods' aligned standings."""
    return (first <= second + _SAME * second.abs()).all(axis=1)


def unbeaten(table: pd.DataFrame) -> list[str]:
    """The methods that no other one beats. To beat one, a method must be no worse on every instance that it solved."""
    found = standings(table)
    methods = {str(name): own.droplevel(0) for name, own in found.groupby(level=0, sort=False)}

    def covers(first: pd.DataFrame, second: pd.DataFrame) -> bool:
        return bool(no_worse(first.reindex(second.index), second).all())

    return [
        name
        for name, own in methods.items()
        if not any(covers(other, own) and not covers(own, other) for other in methods.values())
    ]


def best_of_all(table: pd.DataFrame) -> list[str]:
    """The methods that are no worse than any other, on every instance."""
    found = standings(table)
    least = found.groupby(level=1, sort=False).min()
    return [
        str(name)
        for name, own in found.groupby(level=0, sort=False)
        if no_worse(own.droplevel(0).reindex(least.index), least).all()
    ]
