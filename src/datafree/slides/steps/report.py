"""Write the slides' `claims.csv` and `report.html`.

The inputs are the data's pickle, each study's comparison, then each figure's PNG.
"""

from pathlib import Path
from typing import Any

from datafree.files import load
from datafree.provenance import provenance
from datafree.report.claims import write_claims
from datafree.slides.report.claims import slides_claims
from datafree.slides.report.page import write_report


def run(settings: dict[str, Any], inputs: list[Path], outputs: list[Path]) -> None:
    data = load(inputs[0])
    results = {path.stem: load(path) for path in inputs[1:] if path.suffix == ".pickle"}
    claims = slides_claims(data, results)
    write_claims(outputs[0], claims)
    pictures = [path for path in inputs if path.suffix == ".png"]
    write_report(outputs[1], data, results, claims, pictures, provenance(settings))
