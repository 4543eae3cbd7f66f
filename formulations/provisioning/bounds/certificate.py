"""Certificates: the price of a dropped request, and that of a server in each tick."""

import numpy as np

from wattbound.core.errors import InvalidAnswer
from wattbound.core.results import Bound, certified
from wattbound.formulations.provisioning.bounds import relaxation
from wattbound.formulations.provisioning.bounds.relaxation import Duals
from wattbound.problems import provisioning


def certified_bound(instance: provisioning.Instance, duals: Duals, drop_limit: float) -> Bound:
    proved = relaxation.value(instance, duals, drop_limit)
    return certified(provisioning.Certificate, instance, proved, drop_limit, duals._asdict)


def value(instance: provisioning.Instance, certificate: provisioning.Certificate) -> float:
    if len(certificate.prices) != len(instance.load):
        raise InvalidAnswer(f"there are {len(certificate.prices):,} prices for {len(instance.load):,} ticks")
    duals = Duals(certificate.drop_price, np.array(certificate.prices))
    return relaxation.value(instance, duals, certificate.service_limit)
