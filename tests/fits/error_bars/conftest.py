from typing import NamedTuple

import numpy as np
import pytest


class LineFit(NamedTuple):
    """The posterior of a + b x in closed form: Student's t about the least-squares fit."""

    mean: np.ndarray
    scale: np.ndarray
    freedom: int

    @classmethod
    def to(cls, x, y):
        design = np.column_stack([np.ones(len(x)), x])
        best, squares = np.linalg.lstsq(design, y)[:2]
        return cls(best, squares[0] / (len(x) - 2) * np.linalg.inv(design.T @ design), len(x) - 2)

    @property
    def covariance(self):
        return self.scale * self.freedom / (self.freedom - 2)

    def band(self, x):
        """The fitted values and their standard errors."""
        rows = np.column_stack([np.ones(len(x)), x])
        return rows @ self.mean, np.sqrt(np.einsum("ij,jk,ik->i", rows, self.scale, rows))


@pytest.fixture
def line_fit():
    return LineFit.to


@pytest.fixture
def line_study():
    parameters = {"a": {"guess": 1}, "b": {"guess": 1}}
    return {"model": "a + b * x", "parameters": parameters, "chains": 2, "steps": 250}


@pytest.fixture
def write_table(tmp_path):
    def write(name="table.csv", **columns):
        rows = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
        (tmp_path / name).write_text("\n".join([",".join(columns), *rows]))
        return str(tmp_path / name)

    return write


@pytest.fixture
def assert_moments():
    def check(result, mean, covariance, draws, bias=0.0):
        """Within four standard errors of `draws` independent draws, and the sampler's tolerance.

        The sd's error allows for the kurtosis of a t with ten degrees of freedom.
        """
        assert result.verdict == "consistent", result.reasons
        sd, error = np.sqrt(np.diag(covariance)), 4 / np.sqrt(draws)
        assert np.abs(np.subtract(result.mean, mean) / sd).max() < error + bias
        assert np.abs(result.sd / sd - 1).max() < np.sqrt(0.75) * error + bias
        turn = np.arctanh(result.correlation[0][1]) - np.arctanh(covariance[0, 1] / sd.prod())
        assert abs(turn) < 1.2 * error + bias

    return check
