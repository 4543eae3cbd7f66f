"""Pegasus DAX."""

from codecs import BOM_UTF8
from collections import Counter
from pathlib import Path

from defusedxml import DefusedXmlException, ElementTree

from wattbound.core.errors import InputError
from wattbound.core.files import MAX_OBJECTS
from wattbound.instances.workflow.dag import Dag, Step, Use, add_files, number


def read_dax(content: bytes, origin: str, oddities: Counter[str]) -> Dag:
    if content.count(b"<") > MAX_OBJECTS:
        raise InputError(f"{origin}: has more than the limit of {MAX_OBJECTS:,} XML tags. Use a smaller workflow.")
    try:
        root = ElementTree.fromstring(content.removeprefix(BOM_UTF8).lstrip())
    except DefusedXmlException:
        raise InputError(f"{origin}: declares XML entities, which are not read. Remove its DOCTYPE.") from None
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{origin}: not valid XML ({error}). Correct the syntax there.") from None
    dag, uses = Dag(Path(origin).name.split(".")[0] or "workflow"), []
    for job in root.iterfind("{*}job"):
        name = job.get("id", "")
        runtime = job.get("runtime") or job.findtext("{*}profile[@key='runtime']")
        dag.add(name, Step(number(runtime, f'the runtime of job "{name}"', origin)), origin)
        for use in job.iterfind("{*}uses"):
            file = use.get("file") or use.get("name", "")
            size = number(use.get("size", 0), f'the size of "{file}"', origin)
            uses.append(Use(name, file, size, use.get("link", "").lower() == "output"))
    declared = [
        (p.get("ref", ""), c.get("ref", "")) for c in root.iterfind("{*}child") for p in c.iterfind("{*}parent")
    ]
    add_files(dag, declared, uses, oddities)
    return dag.checked(origin)
