"""The JSON Schemas that ship in the folder `json_schemas`. `python -m wattbound.schemas` writes them again."""

import json
from pathlib import Path

from wattbound import catalogue
from wattbound.core.schema import Document

FOLDER = Path(__file__).parent / "json_schemas"


def schemas() -> dict[str, str]:
    """Each schema's text, by its file's name."""
    texts = {}
    for problem in map(catalogue.problem, catalogue.NAMES):
        kinds: dict[str, type[Document]] = {"instance": problem.formats.instance, "solution": problem.formats.solution}
        kinds["certificate"] = problem.oracle.certificates.kind
        for kind, model in kinds.items():
            schema = model.model_json_schema()
            schema["title"] = f"A wattbound {problem.name} {kind}"
            schema["required"] = ["format", "problem", *schema.get("required", [])]
            schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
            texts[f"{problem.name}.{kind}.schema.json"] = json.dumps(schema, indent=1, ensure_ascii=False) + "\n"
    return texts


if __name__ == "__main__":
    for name, text in schemas().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
