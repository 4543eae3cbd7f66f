"""The units of prices, carbon intensities and lengths of time, from a header or an option."""

import re
from typing import NamedTuple

from wattbound.core.errors import InputError
from wattbound.instances.readers.table import SECONDS_IN

_CURRENCIES = {"€": "EUR", "$": "USD", "£": "GBP", "euro": "EUR"}
_CODES = "eur|euro|usd|gbp|chf|sek|nok|dkk|pln|czk|aud|cad|nzd|jpy|cny|inr|€|\\$|£"
_GRAMS = {"g": 1, "kg": 1e3, "t": 1e6, "lb": 453.59237, "lbs": 453.59237}
_KILOWATT_HOURS = {"kwh": 1, "mwh": 1e3}


class Unit(NamedTuple):
    """A figure times `factor` is in `name` per kWh."""

    name: str
    factor: float


NO_CURRENCY = "currency units"
GRAMS = Unit("gCO2", 1)


def price_unit(text: str) -> Unit | None:
    """None unless the text says what energy the price is for."""
    text = text.lower()
    if (per := re.search("[km]wh", text)) is None:
        return None
    # A known code anywhere, or any three letters in a bare unit such as ZAR/kWh.
    code = re.search(rf"(?<![a-z])(?:{_CODES})(?![a-jln-z])|^(?!per)[a-z]{{3}}(?= ?/)", text)
    name = _CURRENCIES.get(code[0], code[0].upper()) if code else NO_CURRENCY
    cents = re.search(r"(?<![a-z])(c|ct|cents?|p|pence|øre|öre|rp)[ _]*(/|per|_)|¢|eurocent", text)
    return Unit(name, (0.01 if cents else 1) / _KILOWATT_HOURS[per[0]])


def carbon_unit(text: str) -> Unit | None:
    text = text.lower().replace("₂", "2")
    found = re.search(r"(?<![a-z])(kg|g|t|lbs?)(?:[ _]?co2[ _-]?(?:eq|e)?)?[ _]*(?:/|per)?[ _]*([km]wh)", text)
    return Unit(GRAMS.name, _GRAMS[found[1]] / _KILOWATT_HOURS[found[2]]) if found else None


def seconds_in(given: str | float, option: str) -> float:
    """An option such as 12h, 30 min or 1.5d. A plain number is seconds."""
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})? *([a-z]*)", str(given).strip().lower())
    sizes = SECONDS_IN | {"": 1} | dict.fromkeys(["w", "week", "weeks"], 7 * 86_400)
    if not found or found[3] not in sizes or (seconds := float(found[1] + (found[2] or "")) * sizes[found[3]]) > 1e10:
        raise InputError(
            f'{option}: "{given!s:.40}" is not a length of time up to 10^10 s. Write it like 90s, 12h or 7d.'
        )
    return seconds
