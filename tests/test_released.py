"""Files that the commits ddfd61b and 7469060 wrote, in format 1, still open."""

import json
import shutil

import pandas as pd
import pytest
from support import ROOT

import wattbound
from wattbound.core.files import read_json
from wattbound.verify.command import main as verify

RELEASED = ROOT / "tests/released/format-1"
BOUNDS = [json.loads(line) for line in (RELEASED / "bounds.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("then", BOUNDS, ids=lambda then: then["instance"])
def test_instances_and_solutions_open_whole_and_score_the_same(then, tmp_path):
    instance = RELEASED / then["instance"]
    solution = instance.with_suffix(".solution.json")
    score = wattbound.check(instance, solution)
    assert (score.objective, score.service) == (then["objective"], then["service"])
    for path in (instance, solution):
        wattbound.save(wattbound.load(path), tmp_path / "again.json")
        assert read_json(tmp_path / "again.json") == read_json(path)


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.certificate.json*")), ids=lambda path: path.name)
def test_certificates_still_prove_their_claims(path):
    claim = wattbound.load(path)
    proved = wattbound.check(RELEASED / f"{claim.problem}.json", path).lower_bound
    assert proved == pytest.approx(claim.lower_bound, rel=1e-8)


@pytest.mark.parametrize(("name", "method"), [("dispatch", "hddl-taught"), ("placement", "dqn"), ("dvfs", "eta+dqn")])
def test_models_still_run(name, method):
    outcome = wattbound.run(RELEASED / f"{name}.json", method, model=RELEASED / f"{name}.safetensors")
    assert outcome.objective == pytest.approx(read_json(RELEASED / "models.json")[name])


def test_a_study_folder_keeps_its_cells_and_tables_and_reuses_none(tmp_path):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    folder = tmp_path / "study-results"
    before = {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    for path in folder.glob("cells/*/*"):
        cell = read_json(path)
        assert wattbound.check(tmp_path / "dvfs.json", cell["solution"]).objective == cell["objective"]

    table = wattbound.study(tmp_path / "study.toml", folder, workers=1).table
    for name, content in before.items():
        assert (folder / ("earlier-1" if len(name.parts) == 1 else "") / name).read_bytes() == content
    assert len(list(folder.glob("cells/*/*"))) == 4 and table.code.notna().all()
    assert list(table.objective) == list(pd.read_parquet(folder / "earlier-1/results.parquet").objective)


SECOND = ROOT / "tests/released/7469060"


@pytest.mark.parametrize("line", (SECOND / "bounds.jsonl").read_text().splitlines(), ids=lambda line: line[14:24])
def test_the_second_releases_files_open_whole_and_still_verify(line, tmp_path):
    then = json.loads(line)
    instance = SECOND / then["instance"]
    solution, certificate = (instance.with_suffix(kind) for kind in (".solution.json", ".certificate.json.gz"))
    assert wattbound.check(instance, solution).objective == pytest.approx(then["objective"], rel=1e-12)
    assert wattbound.check(instance, certificate).lower_bound == pytest.approx(then["certified_bound"], rel=1e-8)
    assert verify([str(instance), str(certificate)]) == verify([str(instance), str(solution)]) == 0
    for path in (instance, solution, certificate):
        wattbound.save(wattbound.load(path), tmp_path / "again.json")
        assert read_json(tmp_path / "again.json") == read_json(path)


def test_the_second_releases_proofs_verify_and_can_be_added_to(tmp_path):
    folder = shutil.copytree(SECOND / "proofs", tmp_path / "proofs")
    assert verify([str(folder)]) == 0
    wattbound.gap(SECOND / "batch.json", "fcfs+timeout", time_limit=0.5, proofs=folder)
    assert len(read_json(folder / "claims.json")["claims"]) == 3 and verify([str(folder)]) == 0


def test_the_second_releases_model_and_study_open(tmp_path):
    outcome = wattbound.run(SECOND / "placement.json", "dqn", model=SECOND / "placement.safetensors")
    assert outcome.objective == pytest.approx(0.1106818)
    folder = shutil.copytree(SECOND, tmp_path / "copy") / "study-results"
    for path in folder.glob("cells/*/*"):
        cell = read_json(path)
        assert wattbound.check(SECOND / "batch.json", cell["solution"]).objective == pytest.approx(cell["objective"])
    table = wattbound.study(folder.parent / "study.toml", folder, workers=1).table
    earlier = pd.read_parquet(folder / "earlier-1/results.parquet")
    assert list(table.objective) == pytest.approx(list(earlier.objective))
