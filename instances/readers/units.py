"""The units of prices, carbon intensities and lengths of time, from a header or an option."""

import re
from typing import NamedTuple

from wattbound.core.errors import InputError
from wattbound.instances.readers.table import SECONDS_IN

_SYMBOLS = {"€": "EUR", "$": "USD", "£": "GBP", "euro": "EUR", "euros": "EUR"}
_CODES = "EUR USD GBP CHF SEK NOK DKK PLN CZK AUD CAD NZD JPY CNY INR".split()  # noqa: SIM905
_CURRENCIES = _SYMBOLS | {code.lower(): code for code in _CODES}
# Hundredths of a currency. A single letter is one only where it stands right before the rest of the unit.
_HUNDREDTHS = {
    "ct",
    "cts",
    "cent",
    "cents",
    "eurocent",
    "eurocents",
    "pence",
    "gbx",
    "usc",
    "øre",
    "öre",
    "ore",
    "rp",
    "¢",
}
_HUNDREDTH_LETTERS = {"c", "p"}
_PRICE_WORDS = r"price|preis|prix|tariff|cost|lmp|rate|value"
_GRAMS = {"g": 1, "kg": 1e3, "t": 1e6, "lb": 453.59237, "lbs": 453.59237}
_KILOWATT_HOURS = {"kwh": 1, "mwh": 1e3}


class Unit(NamedTuple):
    """A figure times `factor` is in `name` per kWh."""

    name: str
    factor: float


NO_CURRENCY = "currency units"
GRAMS = Unit("gCO2", 1)


def price_unit(text: str) -> Unit | None:
    """None unless the text says what energy the price is for, and all that it says of the money is understood."""
    if (per := re.search("[km]wh", text, re.IGNORECASE)) is None:
        return None
    before, after = (
        [word for word in re.findall(r"[^\W\d_]+|[€$£¢]", part) if word.lower() != "per"]
        for part in (text[: per.start()], text[per.end() :])
    )
    words = [word.lower() for word in (*before, *after)]
    lead = before[-1] if before else ""
    # The words that stand with the currency, as the c in c€/kWh does.
    unit = {word.lower() for word in before[-2 if lead in _SYMBOLS else -1 :]}
    name = next((_CURRENCIES[word] for word in words if word in _CURRENCIES), None)
    hundredth = bool(_HUNDREDTHS & set(words) or _HUNDREDTH_LETTERS & unit or "GBp" in (*before, *after))
    if re.search("co2|co₂|carbon", text.lower()) or unit & {"k", "m", "mio"}:
        return None
    if lead and not hundredth and lead.lower() not in _CURRENCIES and not re.search(_PRICE_WORDS, lead.lower()):
        # Any three letters are a currency's code if they are capitals, or all that stands before the energy.
        if len(lead) != 3 or not (lead.isupper() or len(before) == 1):
            return None
        name = lead.upper()
    return Unit(name or NO_CURRENCY, (0.01 if hundredth else 1) / _KILOWATT_HOURS[per[0].lower()])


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
