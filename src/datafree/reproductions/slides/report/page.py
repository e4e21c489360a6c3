"""Put the slides' figures and numbers on one page."""

from pathlib import Path
from typing import Any

from datafree.reproductions.claims import Claim
from datafree.reproductions.slides.studies import TITLES
from datafree.results.page import embedded, write_page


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
