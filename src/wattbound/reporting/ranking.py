"""Which methods are better than which. A small gap means little waste, and says nothing of that.

One method beats another on an instance only if it is no worse in the objective, the service, the lateness and the
mean wait, and better in one of them. If the user has priced lateness, the total decides instead.
"""

import pandas as pd

_CRITERIA = ("objective", "service", "lateness_s", "mean_wait_s")
# Objectives that differ by less than this share are one figure, summed in two orders.
_SAME = 1e-9


def labelled(table: pd.DataFrame) -> pd.Series:
    """Each row's method, by its short name where that tells the methods apart."""
    if "label" in table and table.label.nunique() == table.method.nunique():
        return table.label
    return table.method


def by_instance(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Each method's mean over its seeds, indexed by method and by instance or window."""
    unit = table["instance_sha256" if "instance_sha256" in table else "instance"]
    unit = table.window.where(table.window.notna(), unit) if "window" in table else unit
    figures = table.reindex(columns=columns).astype(float)
    return figures.groupby([table.method, unit], sort=False).mean()


def standings(table: pd.DataFrame) -> pd.DataFrame:
    """The criteria by method and instance, where the method has a result.

    A problem with no deadlines has no lateness.
    """
    return (
        by_instance(table, [*_CRITERIA, *(["total"] if "total" in table else [])]).dropna(subset="objective").fillna(0)
    )


def no_worse(first: pd.DataFrame, second: pd.DataFrame) -> pd.Series:
    """By instance, for two methods' aligned standings."""
    if "total" in first:
        first, second = first[["total"]], second[["total"]]
    return (first <= second + _SAME * second.abs()).all(axis=1)


def unbeaten(table: pd.DataFrame) -> list[str]:
    """The methods that no other one beats. To beat one, a method must be no worse on every instance that it solved."""
    found = standings(table)
    methods = {str(name): figures.droplevel(0) for name, figures in found.groupby(level=0, sort=False)}

    def covers(first: pd.DataFrame, second: pd.DataFrame) -> bool:
        return bool(no_worse(first.reindex(second.index), second).all())

    return [
        name
        for name, figures in methods.items()
        if not any(covers(other, figures) and not covers(figures, other) for other in methods.values())
    ]


def best_of_all(table: pd.DataFrame) -> list[str]:
    """The methods that are no worse than any other, on every instance."""
    found = standings(table)
    least = found.groupby(level=1, sort=False).min()
    return [
        str(name)
        for name, figures in found.groupby(level=0, sort=False)
        if no_worse(figures.droplevel(0).reindex(least.index), least).all()
    ]
