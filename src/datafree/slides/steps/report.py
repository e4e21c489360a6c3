"""Write the slides' `claims.csv` and `report.html`."""

from pathlib import Path
from typing import Any

from datafree.files import load
from datafree.provenance import provenance
from datafree.report.claims import write_claims
from datafree.slides.report.claims import slides_claims
from datafree.slides.report.page import write_report


def run(
    settings: dict[str, Any],
    data_file: Path,
    comparison_files: list[Path],
    picture_files: list[Path],
    claims_file: Path,
    report_file: Path,
) -> None:
    data = load(data_file)
    results = {path.stem: load(path) for path in comparison_files}
    claims = slides_claims(data, results)
    write_claims(claims_file, claims)
    write_report(report_file, data, results, claims, picture_files, provenance(settings))
