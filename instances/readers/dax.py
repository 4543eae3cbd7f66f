"""Pegasus DAX."""

import math
from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element

from wattbound.instances.readers.dag import Dag, Step, Use, add_files, number
from wattbound.instances.readers.xml_files import parse_xml

# A sub-workflow, as `dax` or `dag`, is a node of the graph just as a job is.
_NODES = ("job", "dax", "dag")
# For each kind of link: whether the job writes the file, reads it, or does both.
_WRITES = {"input": [False], "output": [True], "inout": [False, True]}


def read_dax(content: bytes, origin: str, oddities: Counter[str]) -> Dag:
    root = parse_xml(content, origin)
    dag = Dag(Path(origin).name.split(".")[0] or "workflow")
    uses = []
    sizes = {file.get("name"): _metadata(file, "size") for file in root.iterfind("{*}file")}
    for job in (element for element in root if element.tag.rpartition("}")[2] in _NODES):
        name = job.get("id", "")
        runtime = job.get("runtime") or _profile(job, "pegasus", "runtime")
        cores = job.get("cores") or _profile(job, "pegasus", "cores") or _profile(job, "condor", "request_cpus") or 1
        seconds = number(runtime, f'the runtime of job "{name}"', origin)
        dag.add(
            name, Step(seconds, cores=max(math.ceil(number(cores, f'the cores of job "{name}"', origin)), 1)), origin
        )
        for use in job.iterfind("{*}uses"):
            file = use.get("file") or use.get("name", "")
            size = number(
                use.get("size") or _metadata(use, "size") or sizes.get(file) or 0, f'the size of "{file}"', origin
            )
            uses += [Use(name, file, size, writes) for writes in _WRITES.get(use.get("link", "input").lower(), ())]
    declared = [
        (p.get("ref", ""), c.get("ref", "")) for c in root.iterfind("{*}child") for p in c.iterfind("{*}parent")
    ]
    add_files(dag, declared, uses, oddities)
    return dag.checked(origin)


def _profile(job: Element, namespace: str, key: str) -> str | None:
    for profile in job.iterfind("{*}profile"):
        if profile.get("namespace", namespace).lower() == namespace and profile.get("key", "").lower() == key:
            return profile.text
    return None


def _metadata(element: Element, key: str) -> str | None:
    return element.findtext(f"{{*}}metadata[@key='{key}']")
