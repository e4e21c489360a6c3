"""The band from real printouts of survival fits, against that of the package that printed them.

The printouts are those of the tests, in `tests/fits/survival/printouts.yaml`, so DATA is that
folder. The band is of ln(-ln S), at 0.1 to 3 times the follow-up.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from helpers.survival_printouts import band_ratios, read_cases, study_of

from benchmarks import command, scorer


def read(data: Path) -> dict[str, scorer.Case]:
    return read_cases(data / "printouts.yaml")


def score(case: scorer.Case, seed: int) -> Iterator[scorer.Row]:
    with TemporaryDirectory() as folder:
        result, row = scorer.infer(study_of(case, Path(folder)) | {"seed": seed})
    if result is not None:
        row |= scorer.band_scores(band_ratios(case, result))
    has_two = len(case["band"][0]["at"]) > 1
    yield row | {"set": "two covariates" if has_two else "no covariate or one"}


if __name__ == "__main__":
    command.on_data(__doc__, read, score)
