"""`datafree.infer`: a study in this process, with the numbers that `datafree run` gives."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from datafree.pipeline.conclude import Outcome
from datafree.pipeline.local import run_study
from datafree.report.terminal import describe
from datafree.study.schema import read_study, study_from


@dataclass(frozen=True, repr=False)
class Result:
    """The keys of `posterior.json` are its attributes too: `result.verdict`, `result.mean`, …."""

    outcome: Outcome

    @property
    def posterior(self) -> dict[str, Any]:
        """The content of `posterior.json`."""
        return self.outcome.posterior

    @property
    def samples(self) -> pd.DataFrame:
        """A column for each parameter. Raises a ValueError unless the verdict is `consistent`."""
        if self.outcome.samples is None:
            raise ValueError(f"there are no samples.\n{self}")
        return pd.DataFrame(self.outcome.samples, columns=self.posterior["parameters"])

    def to_arviz(self) -> Any:
        """The samples as `arviz.InferenceData`. They are shuffled, so they form one chain."""
        draws = {name: column.to_numpy()[None] for name, column in self.samples.items()}
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            import arviz  # It warns of its own next release.
        return arviz.from_dict(posterior=draws)

    def __getattr__(self, key: str) -> Any:
        if key != "outcome" and key in self.posterior:
            return self.posterior[key]
        raise AttributeError(f"this result has no {key!r}")

    def __getitem__(self, key: str) -> Any:
        return self.posterior[key]

    def __repr__(self) -> str:
        return describe(self.posterior)


def infer(study: str | os.PathLike[str] | Mapping[str, Any]) -> Result:
    """Run a study file, or a dict with the same keys. Bad input raises `InputError`."""
    checked = study_from(dict(study)) if isinstance(study, Mapping) else read_study(Path(study))
    return Result(run_study(checked))
