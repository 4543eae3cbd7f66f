"""WfFormat 1.0 to 1.5, from WfCommons."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

from wattbound.core.errors import InputError
from wattbound.instances.readers.dag import Dag, Step, Use, add_files, number


def read_wfformat(data: dict[str, Any], origin: str, oddities: Counter[str]) -> Dag:
    try:
        return _read(data["workflow"], origin, oddities)
    except KeyError as error:
        raise InputError(f"{origin}: has no {error} where WfFormat 1.0 to 1.5 needs one. Is it such a file?") from None
    except (TypeError, AttributeError):
        raise InputError(f"{origin}: a field has the wrong type for WfFormat 1.0 to 1.5. Is it such a file?") from None


def _read(workflow: dict[str, Any], origin: str, oddities: Counter[str]) -> Dag:
    tasks = _merged(workflow) if "specification" in workflow else workflow.get("jobs") or workflow["tasks"]
    # Edges name tasks by name up to 1.4, and by id from 1.5 on. Where names repeat, only ids can tell tasks apart.
    by_name = "specification" not in workflow and len({task["name"] for task in tasks}) == len(tasks)
    ids = [str(task["name" if by_name else "id"]) for task in tasks]
    named = Counter(task["name"] for task in tasks)
    aliases = {str(task.get("id")): key for task, key in zip(tasks, ids, strict=True)}
    aliases |= {task["name"]: key for task, key in zip(tasks, ids, strict=True) if named[task["name"]] == 1}
    aliases |= {key: key for key in ids}
    dag = Dag(Path(origin).name.split(".")[0] or "workflow")
    uses = []
    declared: dict[tuple[str, str], None] = {}
    for task, key in zip(tasks, ids, strict=True):
        seconds = number(task.get("runtimeInSeconds", task.get("runtime")), f'the runtime of "{key}"', origin)
        cores = number(task.get("coreCount", task.get("cores", 1)), f'the core count of "{key}"', origin)
        dag.add(key, Step(seconds, cores=max(math.ceil(cores), 1)), origin)
        declared |= {(aliases.get(other, str(other)), key): None for other in task.get("parents", ())}
        declared |= {(key, aliases.get(other, str(other))): None for other in task.get("children", ())}
        for file in task.get("files", ()):
            size = number(file.get("sizeInBytes", file.get("size", 0)), f'the size of "{file["name"]}"', origin)
            uses.append(Use(key, file.get("path", "") + file["name"], size, file["link"].lower() == "output"))
    add_files(dag, list(declared), uses, oddities)
    return dag.checked(origin)


def _merged(workflow: dict[str, Any]) -> list[dict[str, Any]]:
    """The tasks of version 1.5, in the shape of the earlier versions."""
    specification = workflow["specification"]
    sizes = {file["id"]: file["sizeInBytes"] for file in specification.get("files", ())}
    runs = {task["id"]: task for task in workflow["execution"]["tasks"]}

    def files(task: dict[str, Any]) -> list[dict[str, Any]]:
        links = [(link, name) for link in ("input", "output") for name in task.get(f"{link}Files", ())]
        return [{"link": link, "name": name, "size": sizes[name]} for link, name in links]

    return [task | runs[task["id"]] | {"files": files(task)} for task in specification["tasks"]]
