import json
from collections import Counter

import pytest
from support import trace

import wattbound
from wattbound.heuristics.workflow.methods import earliest_finish
from wattbound.instances.workflow import read_workflows
from wattbound.problems.workflow.graph import assemble

DAX = """<?xml version="1.0"?><adag xmlns="http://pegasus.isi.edu/schema/DAX">
<job id="a" runtime="1.25"><uses file="f" link="output" size="30"/><uses file="g" link="output" size="-4"/></job>
<job id="b" runtime="-2"><uses file="f" link="input" size="99"/><uses file="g" link="input" size="-4"/></job>
<job id="c" runtime="0.3"><uses file="f" link="input" size="30"/></job>
<child ref="b"><parent ref="a"/></child></adag>"""
HEADER = "task_name,instance_num,job_name,task_type,status,start_time,end_time,plan_cpu,plan_mem\n"
CUT = "M1_" + "3_" * 23 + "2"
ROWS = f"{CUT},1.0,j,1,Terminated,10,12,50.0,0.2\nR2_1,9.0,j,1,Terminated,12,15,200.0,0.2\nM3,,j,1,Running,5,0,,\n"


def generated(tmp_path, text, **options):
    (tmp_path / "w.txt").write_bytes(text.encode())
    return wattbound.generate("workflow", trace=[tmp_path / "w.txt"], **options)


def test_dax_oddities_follow_their_rules(tmp_path):
    instance = generated(tmp_path, DAX)
    [flow] = instance.workflows
    assert [task.ticks for task in flow.tasks] == [13, 1, 3]
    assert [(e.parent, e.child, e.bytes) for e in flow.edges] == [("a", "b", 30), ("a", "c", 30)]
    assert sorted(instance.meta["oddities"].values()) == [1, 1, 1, 2]
    assert flow.deadline == 16


@pytest.mark.parametrize(
    "text",
    [HEADER + ROWS, ROWS, "\ufeffBatch tasks\r\n\r\n" + (HEADER.upper() + ROWS).replace(",", ";").replace(".", ",")],
    ids=["clean", "as published", "spreadsheet"],
)
def test_alibaba_names_give_edges_and_wide_tasks_become_waves(tmp_path, text):
    [flow] = generated(tmp_path, text, hosts=1, tick=1).workflows
    shapes = [(CUT, 2, 1, 1), ("M3", 1, 1, 1), ("R2_1#1", 3, 4, 2), ("R2_1#2", 3, 4, 2), ("R2_1#3", 3, 1, 2)]
    assert [(t.id, t.ticks, t.instances, t.cores) for t in flow.tasks] == shapes
    edges = {("M3", CUT), (CUT, "R2_1#1"), ("R2_1#1", "R2_1#2"), ("R2_1#2", "R2_1#3")}
    assert {(edge.parent, edge.child) for edge in flow.edges} == edges


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DAX.replace("</adag>", '<child ref="a"><parent ref="b"/></child></adag>'), "cycle: a -> b -> a"),
        (DAX.replace('ref="a"', 'ref="z"'), 'names no task "z"'),
        (DAX.replace('id="c"', 'id="a"'), 'the id "a"'),
        (DAX.replace("0.3", "soon"), 'runtime of job "c"'),
        (DAX[:-9], "not valid XML"),
        ('<!DOCTYPE a [<!ENTITY e "e">]><adag>&e;</adag>', "XML entities"),
        (json.dumps({"workflow": {"tasks": [{"runtime": 1}]}}), "has no 'name'"),
        ("hello", "is not DAX"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_bad_file_is_explained(tmp_path, text, message):
    with pytest.raises(wattbound.InputError, match=message):
        generated(tmp_path, text)


def test_deadlines_can_be_met_and_the_mix_has_its_rate():
    instance = wattbound.generate("workflow", workflows=200, tasks=3, rate=2, hosts=2)
    assert instance.workflows[-1].release * instance.tick_s == pytest.approx(100, rel=0.2)
    assert wattbound.check(instance, assemble(instance, earliest_finish(instance))).service == 0


PUBLIC = {
    "dax/CyberShake_30.xml": (30, 52),
    "dax/CyberShake_100.xml": (100, 180),
    "dax/CyberShake_1000.xml.gz": (1000, 1988),
    "dax/Epigenomics_24.xml": (24, 27),
    "dax/Epigenomics_100.xml": (100, 122),
    "dax/Epigenomics_997.xml.gz": (997, 1234),
    "dax/Inspiral_30.xml": (30, 35),
    "dax/Inspiral_100.xml": (100, 119),
    "dax/Inspiral_1000.xml.gz": (1000, 1233),
    "dax/Montage_25.xml": (25, 45),
    "dax/Montage_100.xml": (100, 233),
    "dax/Montage_1000.xml.gz": (1000, 2485),
    "dax/Sipht_30.xml.gz": (29, 33),
    "dax/Sipht_100.xml.gz": (97, 109),
    "wfformat/epigenomics-chameleon-hep-1seq-100k-001.json": (41, 48),
    "wfformat/1000genome-chameleon-2ch-100k-001.json": (52, 76),
    "wfformat/eager-nextflow-chameleon-001.json": (26, 44),
    "wfformat/seismology-chameleon-100p-001.json": (101, 100),
    "wfformat/srasearch-chameleon-10a-001.json": (22, 30),
    # It declares no edge, and its files imply 14.
    "wfformat/bacass-dirt02-001.json": (11, 14),
    "wfformat/montage-chameleon-dss-05d-001.json": (58, 114),
    "wfformat/blast-chameleon-small-005.json": (43, 120),
    "wfformat/sarek-dirt02-001.json": (26, 50),
}


@pytest.mark.parametrize("name", PUBLIC)
def test_public_workflows_have_their_published_counts(name):
    [dag] = read_workflows(trace(name), Counter())
    assert (len(dag.steps), len(dag.edges)) == PUBLIC[name]


def test_the_alibaba_sample_has_its_published_counts():
    dags = read_workflows(trace("alibaba/selected_DAGs.csv.gz"), Counter())
    assert (len(dags), sum(len(dag.steps) for dag in dags)) == (1431, 38_169)
