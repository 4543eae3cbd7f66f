"""The independent verifier, against the product and against exhaustive search."""

import copy
import hashlib
import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from properties import optimum
from support import FAULTS, ROOT, cases, dvfs_instance

import wattbound
from wattbound import catalogue
from wattbound.bench.agreement import tiny
from wattbound.bench.forgery import changed, highest_confirmed
from wattbound.core.files import read_json
from wattbound.core.schema import fingerprint
from wattbound.verify import problems
from wattbound.verify.command import main


def plain(document):
    return document.model_dump(mode="json")


@pytest.mark.parametrize("name", catalogue.NAMES)
def test_no_certificate_confirms_more_than_the_optimum(name):
    tight = 0
    for seed in range(16):
        instance, limit = tiny(catalogue.problem(name)).draw(rng := np.random.default_rng(seed))
        best = optimum(instance, limit)
        if 0 < best < math.inf:
            confirmed, _ = highest_confirmed(instance, limit, 250, rng)
            assert confirmed <= best * (1 + 1e-12)
            tight += confirmed > 0.95 * best
    assert tight


@pytest.mark.parametrize("name", catalogue.NAMES)
def test_the_evaluators_agree_on_sound_and_broken_solutions(name):
    rng, verdicts = np.random.default_rng(0), set()
    for case in cases(name):
        try:
            sound = plain(wattbound.run(case["instance"], wattbound.methods(name)[0]["name"]).solution)
        except wattbound.InputError:
            continue
        for solution in [sound, *(changed(sound, rng) for _ in range(25))]:
            ours = wattbound.check(case["instance"], solution)
            verdicts.add(ours.feasible)
            if not ours.feasible:
                with pytest.raises(problems.Rejected):
                    problems.score(case["instance"], solution)
                continue
            theirs = problems.score(case["instance"], solution)
            assert (float(theirs.objective), theirs.service) == (pytest.approx(ours.objective, rel=1e-12), ours.service)
    assert verdicts == {True, False}


def test_a_bare_python_confirms_every_row_of_every_problem(cli):
    names = " ".join(f"{name}-small" for name in catalogue.NAMES)
    rows = cli(f"gap {names} --time-limit 1.5 --proofs proofs --json").rows
    command = [sys.executable, "-I", "-S", "proofs/verify.pyz", "proofs", "--json"]
    confirmed = list(map(json.loads, subprocess.run(command, capture_output=True, check=True).stdout.splitlines()))
    for ours, theirs in zip(rows, confirmed, strict=True):
        assert theirs["method"] == ours["method"] and theirs["objective"] == pytest.approx(ours["objective"])
        assert theirs["certified_bound"] == pytest.approx(ours["certified_bound"], rel=1e-8)


@pytest.mark.parametrize("name", catalogue.NAMES)
def test_a_row_that_no_time_is_left_for_still_has_a_certificate(name):
    rows = wattbound.gap(f"{name}-small", time_limit=1e-6)
    assert (rows.certified_bound > 0).all() and (rows.certified_bound <= rows.objective).all()


@pytest.mark.parametrize("rehash", [False, True])
@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("instance", lambda data: data.update(idle_watts=1)),
        ("solution", lambda data: data["power"][0].update(shutdown=data["power"][0]["shutdown"] - 1)),
        ("certificate", lambda data: data.update(potential=[0] * len(data["ticks"]), spells=None)),
        (None, lambda claim: claim.update(objective=0.99 * claim["objective"])),
        (None, lambda claim: claim.update(certified_bound=1.01 * claim["certified_bound"])),
        (None, lambda claim: claim.update(gap_max=0.9 * claim["gap_max"])),
        (None, lambda claim: claim.update(service=claim["service"] + 1)),
    ],
)
def test_a_changed_file_or_claim_exits_1(cli, kind, change, rehash):
    cli("gap dvfs-small --method eta+reactive --time-limit 0.3 --proofs proofs")
    assert main(["proofs"]) == 0
    claims = read_json("proofs/claims.json")
    data = claim = claims["claims"][0]
    if kind:
        data = read_json(path := Path("proofs", claim["files"][kind]["file"]))
    before = copy.deepcopy(data)
    change(data)
    if kind:
        path.write_text(json.dumps(data))
        if rehash:
            claim["files"][kind]["sha256"] = hashlib.sha256(path.read_bytes()).hexdigest()
    Path("proofs/claims.json").write_text(json.dumps(claims))
    assert data != before and main(["proofs"]) == 1


@pytest.mark.parametrize("path", sorted((ROOT / "tests/released").glob("*/*.certificate.json*")), ids=lambda p: p.name)
def test_released_certificates_are_confirmed(path):
    assert main([str(path.with_name(f"{read_json(path)['problem']}.json")), str(path)]) == 0


@pytest.mark.parametrize("name", catalogue.NAMES)
def test_the_verifier_and_the_product_give_any_duals_the_same_value(name):
    # Too little is a fault too: it would reject a true claim. Tiny instances do not reach every rule.
    problem, rng, compared = catalogue.problem(name), np.random.default_rng(0), 0
    for seed in range(4):
        instance = wattbound.generate(name, seed=seed, **problem.workload.options(3 * problem.workload.size))
        method = problem.main_methods()[0]
        found = wattbound.bound(instance, time_limit=0.3, match=method).certificate
        if found.matched_to is not None:
            instance = problem.rules.match(instance, problem.formats.solution.model_validate(found.matched_to))
        given, sound = problems.read_instance(plain(instance)), plain(found) | {"matched_to": None}
        for document in [sound, *(changed(sound, rng) for _ in range(20))]:
            try:
                theirs = problems.value(given, problems.read_certificate(given, document))
            except problems.Rejected:
                assert document is not sound
                continue
            ours = problem.oracle.certificates.value(instance, type(found).model_validate(document))
            assert (math.inf if theirs is None else float(theirs)) == pytest.approx(max(ours, 0), rel=1e-7)
            compared += 1
    assert compared > 20


def test_the_verifier_searches_the_same_spells_as_the_product():
    # High prices make it pay to repeat a task, so the value depends on exactly which tasks a label remembers.
    rng, rules = np.random.default_rng(0), catalogue.problem("dvfs").oracle.certificates
    for _ in range(25):
        arrivals, works = rng.integers(20, 100, 16), rng.choice([3, 20, 30, 40], 16)
        deadlines = arrivals + works + rng.integers(15, 60, 16)
        instance = dvfs_instance(*np.column_stack([arrivals, works, deadlines]).tolist(), servers=16, horizon=800)
        spells = {"idle_share": 1.0, "prices": (135.0 * works + rng.uniform(0, 900, 16)).tolist(), "grades": [1] * 16}
        fields = {"instance_sha256": fingerprint(instance), "service_limit": 0, "lower_bound": 0, "spells": spells}
        # This potential is far too steep to prove anything, so the spells decide.
        certificate = rules.kind(**fields, ticks=[0, 600], potential=[0, 1e7])
        given = problems.read_instance(plain(instance))
        theirs = problems.value(given, problems.read_certificate(given, plain(certificate)))
        assert 0 < float(theirs) == pytest.approx(rules.value(instance, certificate), rel=1e-9)


def test_a_bound_is_shown_with_its_scope(capsys):
    busy, vacuous, cold, anything = (
        str(FAULTS / "bounds" / f"{name}.json") for name in ("busy", "vacuous", "cold", "any")
    )
    assert main([busy, vacuous, "--json"]) == 0
    row = json.loads(capsys.readouterr().out)
    assert (row["service_limit"], row["matched_to"], row["infeasible"]) == (0, None, False)
    assert main([cold, anything]) == 0
    said = capsys.readouterr().out
    assert "no solution exists" in said and "123456789" not in said
