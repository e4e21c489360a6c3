"""Put the slides' figures and numbers on one page."""

from pathlib import Path
from typing import Any

from datafree.report.claims import Claim
from datafree.report.page import embedded, write_page
from datafree.slides.studies import TITLES


def write_report(
    path: Path,
    data: dict[str, Any],
    results: dict[str, Any],
    claims: list[Claim],
    pictures: list[Path],
    provenance: dict[str, Any],
) -> None:
    write_page(
        path,
        Path(__file__).with_name("slides.html"),
        data=data,
        results=results,
        titles=TITLES,
        claims=claims,
        pictures={picture.stem: embedded(picture) for picture in pictures},
        slides=provenance["settings"]["slides"],
        provenance=provenance,
    )
