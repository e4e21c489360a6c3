"""Check and time `datafree rates` on real fits: `python benchmarks/rates.py DATA_FOLDER`.

The folder holds `rates/published_arrhenius.csv`. The checks use only the results' files.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.constants import Avogadro, R, calorie

SIGMAS = 2


def run(table: pd.DataFrame, folder: Path, name: str, *options: str) -> pd.DataFrame:
    path, out = folder / f"{name}.csv", folder / name
    table.to_csv(path, index=False)
    command = [sys.executable, "-m", "datafree", "rates", str(path), "--out", str(out), *options]
    command += ["--coverage", f"{SIGMAS} sigma", "--cores", "1"]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    results = pd.read_csv(out / "rates.csv", dtype={"reason": str})
    print(
        f"\n{name}: {len(table)} rows, {time.perf_counter() - started:.0f} s,"
        f" {usage.ru_utime + usage.ru_stime:.0f} s of CPU,"
        f" largest process {usage.ru_maxrss / 1024:.0f} MB,"
        f" report {(out / 'report.html').stat().st_size / 1e6:.1f} MB"
    )
    print(results.status.value_counts().to_dict())
    for remark in ("last digits", "do not span"):
        print(f"rows that say {remark!r}:", results.reason.str.contains(remark).sum())
    return results


def bars(table: pd.DataFrame, side: int = 0) -> pd.DataFrame:
    """The bars on ln A and Ea as printed, or at the low (−1) or high (1) end of their digits."""

    def moved(column: str, direction: int) -> pd.Series:
        texts = table[column].dropna()
        digit = texts.map(lambda text: 10.0 ** Decimal(text).as_tuple().exponent)
        return (texts.astype(float) + direction * digit / 2).reindex(table.index)

    ln_a = np.log(moved("A_factor", side)).fillna(moved("A_error", side) / moved("A", -side))
    # A bar on Ea that is a whole percentage of it may have been rounded to that.
    percent, printed = table.Ea.astype(float).abs() / 100, moved("Ea_error", 0)
    is_whole = ((printed / percent).round() * percent / printed - 1).abs() < 0.005
    reach = np.maximum((moved("Ea_error", side) - printed).abs(), is_whole * percent / 2)
    return pd.DataFrame({"lnA": ln_a, "Ea": printed + side * reach})


def closed_form(table: pd.DataFrame, side: int = 0) -> pd.Series:
    ratio_k = bars(table, side).Ea * 1e3 / R / bars(table, -side).lnA
    outside = [ratio_k < table.T_min.astype(float), ratio_k > table.T_max.astype(float)]
    return pd.Series(np.select(outside, ["scale_error", "inconsistent"], "consistent"))


def check_statuses(table: pd.DataFrame, results: pd.DataFrame) -> None:
    print(pd.crosstab(closed_form(table).rename("closed form"), results.status))
    settled = closed_form(table, -1) == closed_form(table, 1)
    agree = (closed_form(table) == results.status)[settled]
    print(f"where rounding cannot decide, {agree.sum()} of {len(agree)} agree")


def check_bars(table: pd.DataFrame, results: pd.DataFrame) -> None:
    miss = results.largest_miss.abs().dropna()
    rounding = (bars(table, 1) / bars(table) - 1).max(axis=1)[miss.index]
    met = miss <= np.maximum(0.05, rounding)
    print(f"bars met within 5% or their rounding: {met.sum()} of {len(miss)}")
    print(f"median miss {miss.median():.2%}")


def in_other_units(table: pd.DataFrame) -> pd.DataFrame:
    """cm³, molecules and kcal, to four digits."""
    other, bimolecular = table.copy(), table.A_units != "s^-1"
    factors = dict.fromkeys(("A", "A_error"), np.where(bimolecular, 1e6 / Avogadro, 1.0))
    for column, factor in (factors | dict.fromkeys(("Ea", "Ea_error"), 1 / calorie)).items():
        other[column] = (table[column].astype(float) * factor).map("{:.3e}".format, "ignore")
    other.loc[bimolecular, "A_units"] = "cm3/(molecule s)"
    return other.assign(Ea_units="kcal/mol")


def check_units(results: pd.DataFrame, other: pd.DataFrame) -> None:
    same = results.status == other.status
    rounded = results.reason.str.contains("last digits", na=False)
    print(f"{same.sum()} keep their status; {(~same & rounded).sum()} others had used rounding")
    change = (results.corr_lnA_Ea - other.corr_lnA_Ea)[same].abs()
    print(f"change in correlation: median {change.median():.1e}, largest {change.max():.1e}")


def simulated(count: int, fit_n: bool) -> tuple[pd.DataFrame, list[np.ndarray]]:
    """Fits to known designs with their bars at three digits, and each one's true ln f(T)."""
    rng, rows, bands = np.random.default_rng(0), [], []

    def gradients(temperatures: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [np.ones_like(temperatures), *[np.log(temperatures)] * fit_n, -1 / temperatures]
        )

    for index in range(count):
        low = rng.integers(250, 1200)
        high = round(low * rng.uniform(1.3, 3))
        shape = rng.uniform(0.5, 2, 2)  # Crowded at an end, at both, or in the middle.
        inside = low + (high - low) * rng.beta(*shape, rng.integers(4, 48))
        root = SIGMAS * 0.1 * np.linalg.pinv(gradients(np.r_[low, high, inside]))
        bar = [f"{size:.2e}" for size in np.linalg.norm(root, axis=1)]
        rows.append(
            {"reaction": index, "A": "1.0000000", "A_error": bar[0], "A_units": "1/s"}
            | {"n": "0.0000000", "n_error": bar[1] if fit_n else ""}
            | {"Ea": "0.0000000", "Ea_error": bar[-1], "Ea_units": "K"}
            | {"T_min": low, "T_max": high}
        )
        bands.append(np.linalg.norm(gradients(np.linspace(low, high, 21)) @ root, axis=1))
    return pd.DataFrame(rows), bands


def check_blind(folder: Path, name: str, count: int, fit_n: bool) -> None:
    table, bands = simulated(count, fit_n)
    run(table, folder, name)
    factors = pd.read_csv(folder / name / "uncertainty_factors.csv")
    true = np.concatenate([bands[index] for index in factors.reaction.unique()])
    for assumption in ("joint", "independent"):
        ratios = np.quantile(np.log(factors[f"factor_{assumption}"]) / true, [0.05, 0.5, 0.95])
        print(f"{assumption} ÷ true width (5%, median, 95%): {ratios.round(2)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--times", type=int, default=10, help="copies in the long table; 0 skips")
    options = parser.parse_args()
    table = pd.read_csv(options.data / "rates" / "published_arrhenius.csv", dtype=str)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        results = run(table, folder, "published")
        check_statuses(table, results)
        check_bars(table, results)
        check_units(results, run(in_other_units(table), folder, "other_units"))
        check_bars(table, run(table, folder, "conditional", "--conditional"))
        check_blind(folder, "simulated", 60, fit_n=False)
        check_blind(folder, "simulated_with_n", 30, fit_n=True)
        if options.times:
            run(pd.concat([table] * options.times), folder, "long")


if __name__ == "__main__":
    main()
