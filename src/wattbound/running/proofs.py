"""A folder from which a stranger can confirm every row of a gap table; see docs/checking.md."""

import hashlib
import json
import zipfile
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

from wattbound.core.errors import InputError
from wattbound.core.files import read_json
from wattbound.core.outputs import as_json, make_folder, replacing, write_text
from wattbound.core.progress import progress
from wattbound.core.schema import Answer, Document
from wattbound.running.bounding import above
from wattbound.running.gaps import Comparison

CLAIMS, VERIFIER = "claims.json", "verify.pyz"
_KINDS = ("instances", "solutions", "certificates")


def require_room_for_proofs(folder: Path) -> None:
    """Only a folder of proofs may be added to, as its claims and its verifier are written anew."""
    _earlier_claims(folder)
    for kind in _KINDS:
        make_folder(folder / kind)


def _earlier_claims(folder: Path) -> list[object]:
    taken = [name for name in (CLAIMS, VERIFIER) if (folder / name).exists()]
    if not taken:
        return []
    claims = read_json(folder / CLAIMS).get("claims") if len(taken) == 2 else None
    if not isinstance(claims, list):
        raise InputError(f"{folder}: already has a {taken[0]} of some other kind. Choose another folder for --proofs.")
    return claims


@progress("Writing the proofs")
def write_proofs(comparisons: Iterable[Comparison[Document, Answer]], folder: Path) -> int:
    """Returns the number of claims. Earlier ones in the folder are kept, and a file is named by its content."""
    require_room_for_proofs(folder)

    def stored(kind: str, document: Document) -> dict[str, str]:
        text = as_json(document)
        digest = hashlib.sha256(text.encode()).hexdigest()
        write_text(folder / (name := f"{kind}/{document.problem}-{digest[:12]}.json"), text)
        return {"file": name, "sha256": digest}

    claims = []
    for comparison in comparisons:
        instance = stored("instances", comparison.instance)
        for row, entry, proof in zip(comparison.rows, comparison.entries, comparison.proofs, strict=True):
            if row["error"] is None and entry.outcome.solution is not None:
                names: dict[str, object] = {
                    key: row.get(key) for key in ("instance", "method", "seed", "match") if key in row
                }
                figures: dict[str, object] = {key: row.get(key) for key in ("objective", "service", "certified_bound")}
                held = {"solution": stored("solutions", entry.outcome.solution)}
                held |= {"certificate": stored("certificates", proof())} if proof else {}
                gap = {"gap_max": above(row["objective"], row["certified_bound"])}
                claims.append({**names, **figures, **gap, "files": {"instance": instance, **held}})
    if claims:
        distinct = {json.dumps(claim): claim for claim in [*_earlier_claims(folder), *claims]}
        content = {"format": 1, "claims": list(distinct.values())}
        write_verifier(folder / VERIFIER)
        write_text(folder / CLAIMS, json.dumps(content, indent=1, allow_nan=False) + "\n")
    return len(claims)


def write_verifier(path: Path) -> None:
    """A zip of plain source, which Python runs as it is."""
    sources = sorted((one for one in files("wattbound.verify").iterdir() if one.name.endswith(".py")), key=str)
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for source in sources:
            archive.writestr(zipfile.ZipInfo(f"verify/{source.name}"), source.read_bytes())
        archive.writestr(
            zipfile.ZipInfo("__main__.py"), "import sys\n\nfrom verify.command import main\n\nsys.exit(main())\n"
        )
