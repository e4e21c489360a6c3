"""Lets a benchmark import tests/helpers/NAME.py as `helpers.NAME`, as the tests do."""

from pathlib import Path

# Python looks for a module's submodules in the folders of its `__path__`.
__path__ = [str(Path(__file__).parents[1] / "tests" / "helpers")]
