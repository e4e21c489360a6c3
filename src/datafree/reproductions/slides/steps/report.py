"""Write the slides' `claims.csv` and `report.html`."""

from pathlib import Path
from typing import Any

from datafree.reproductions.claims import write_claims
from datafree.reproductions.slides.report.claims import slides_claims
from datafree.reproductions.slides.report.page import write_report
from datafree.support.files import load
from datafree.support.provenance import provenance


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
