"""A user's function as a model: its modules, its failures, and whether it is slow."""

import ctypes
import itertools
import operator
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from datafree import infer
from datafree.models.build import build_model, needs_surrogate
from datafree.models.compiled import SIGNATURE
from datafree.study.schema import experiment_from
from datafree.support.errors import InputError

X, THETA = np.array([[1.0], [2.0], [3.0]]), np.array([[1.0], [2.0]])
LINE = {
    "inputs": {"x": {"range": [1, 3]}},
    "points": 12,
    "parameters": {
        "a": {"value": 1.0, "standard_error": 0.21},
        "b": {"value": 2.0, "standard_error": 0.10},
    },
}


def built(folder, source):
    folder.mkdir(exist_ok=True)
    (folder / "model.py").write_text(source)
    study = experiment_from(LINE | {"model": {"python": "model.py:f"}}, "mine.yaml", folder)
    return study, build_model(study, ["x"], X)


def through_c(model, theta):
    out = np.empty((len(X), 1))
    SIGNATURE(model.addresses()[0])(X.ctypes.data, len(X), theta.ctypes.data, 1, out.ctypes.data)
    return out


@pytest.mark.parametrize(
    ("file", "source"),
    [
        ("helper.py", "import helper\ndef f(x, a, b): return helper.K"),
        ("helper.py", "def f(x, a, b):\n  from helper import K\n  return K"),
        ("kit/inner.py", "def f(x, a, b):\n  import kit.inner\n  return kit.inner.K"),
        (
            "lib/helper.py",
            "import sys\nsys.path.insert(0, __file__[:-8] + 'lib')\nfrom helper import K\n"
            "def f(x, a, b): return K",
        ),
    ],
    ids=["at the top", "in the function", "in a package", "on its own path"],
)
def test_each_model_has_its_own_modules_as_they_are_now(tmp_path, file, source):
    models, path = [], list(sys.path)
    for name, constant in [("one", 1), ("two", 2), ("one", 3)]:
        helper = tmp_path / name / file
        helper.parent.mkdir(parents=True, exist_ok=True)
        helper.write_text(f"K = {constant}")
        os.utime(helper, (1, 1))  # As for two edits within a second.
        models.append(built(tmp_path / name, source)[1])
        assert models[-1].files == sorted([helper, tmp_path / name / "model.py"])
    assert [model.values(X, THETA)[0, 0] for model in models] == [1, 2, 3]
    assert sys.path == path
    assert not {"helper", "kit", "kit.inner"} & set(sys.modules)


def test_the_callers_module_of_the_same_name_is_neither_used_nor_lost(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "helper", np)
    (tmp_path / "helper.py").write_text("pi = 3")
    (tmp_path / "random.py").write_text("raise ImportError")
    _, model = built(tmp_path, "import helper, random\ndef f(x, a, b): return helper.pi")
    assert model.values(X, THETA)[0, 0] == 3
    assert sys.modules["helper"] is np


def test_an_exception_in_a_kernel_stops_the_run_with_its_cause():
    def f(x, a, b):
        return a + b * x if b < 2.25 else {}["table"]

    with pytest.raises(InputError, match=r"model\.python: at x = .*KeyError: 'table' \(test_py"):
        infer(LINE | {"model": f})


def test_a_failed_model_answers_at_once_until_it_is_checked(tmp_path):
    _, model = built(tmp_path, "def f(x, a, b): return [a + b * x][int(a > 5)]")
    assert np.isnan(through_c(model, 9 * THETA)).all()
    assert np.isnan(through_c(model, THETA)).all()
    for _ in range(2):
        with pytest.raises(InputError, match=r"mine\.yaml: .*a = 9.*IndexError.*line 1"):
            model.check()


@pytest.mark.parametrize("body", ["math.sqrt(a)", "a ** 0.5", "math.exp(a ** 0.5)"])
def test_a_value_outside_the_domain_is_nan(tmp_path, body):
    _, model = built(tmp_path, f"import math\ndef f(x, a, b): return math.fabs(x) * {body}")
    assert np.isnan(through_c(model, -THETA)).all()
    model.check()
    assert np.isfinite(through_c(model, THETA)).all()


def test_ctrl_c_inside_the_function_stops_the_run():
    def f(x, a, b):
        if np.size(a) > 200:
            signal.raise_signal(signal.SIGINT)
        return a + b * x

    with pytest.raises(KeyboardInterrupt):
        infer(LINE | {"model": f})


def test_ctrl_c_just_before_a_callback_is_kept(tmp_path):
    _, model = built(tmp_path, "def f(x, a, b): return a + b * x")
    out = np.empty((3, 1))
    arguments = X.ctypes.data, 3, THETA.ctypes.data, 1, out.ctypes.data
    # `map` runs both calls from C, as a kernel would, with no Python between them.
    calls = [(getattr(ctypes.CDLL(None), "raise"), signal.SIGINT)]
    calls.append((SIGNATURE(model.addresses()[0]), *arguments))
    list(itertools.starmap(operator.call, calls))
    with pytest.raises(KeyboardInterrupt):
        model.check()


def test_threads_take_turns_in_a_function_with_state():
    state = {}

    def f(x, a, b):
        state["a"] = a
        time.sleep(1e-4)
        return state["a"] + b * x

    model = build_model(experiment_from(LINE | {"model": f}), ["x"], X)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda k: through_c(model, k * THETA), range(20)))
    assert np.array(results) == pytest.approx(np.arange(20)[:, None, None] * (1 + 2 * X))


CANTERA = """\
import cantera as ct
gas = ct.Solution("h2o2.yaml")
def f(x, a, b):
    gas.set_multiplier(1 if a < 1.5 else -1e9)
    gas.TPX = 1100 + x, 1e5, "H2:2, O2:1, AR:7"
    reactor = ct.IdealGasReactor(gas, clone=False)
    ct.ReactorNet([reactor]).advance(1e-5 * b)
    return reactor.T
"""


def test_a_failure_of_cantera_is_one_message(tmp_path, capfd):
    _, model = built(tmp_path, CANTERA)
    for _ in range(3):
        through_c(model, 2 * THETA)
    with pytest.raises(
        InputError, match=r"at x = 1, a = 2, b = 4: CanteraError.*line 7"
    ) as failure:
        model.check()
    assert len(str(failure.value).splitlines()) == 1
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("source", "slow"),
    [
        ("import numpy as np\ndef f(x, a, b): return a * np.exp(-b * x)", False),
        ("import math\ndef f(x, a, b): return a * math.exp(-b * x) if x else a", False),
        ("from math import erf\ndef f(x, a, b): return sum(a * erf(b * x) for _ in 'abc')", False),
        ("from scipy.stats import norm\ndef f(x, a, b): return norm.cdf(x, a, b)", False),
        ("import math\ndef f(x, a, b): return sum(math.sin(a * k + b) for k in range(999))", True),
        ("from time import sleep\ndef f(x, a, b): return sleep(0) or float(a + b * x)", True),
        (
            "from scipy.integrate import solve_ivp\n"
            "def f(x, a, b): return solve_ivp(lambda t, y: -b * y, (0, x), [a]).y[0, -1]",
            True,
        ),
        ("from numpy import ones\ndef f(x, a, b): return (t := ones(99_999)) @ t * float(a)", True),
        (CANTERA, True),
        (CANTERA + "import numpy\nf = numpy.vectorize(f)", True),
    ],
    ids=range(10),
)
def test_a_slow_function_is_known_without_a_clock(tmp_path, source, slow):
    study, model = built(tmp_path, source)
    assert needs_surrogate(study, model, X) == slow
