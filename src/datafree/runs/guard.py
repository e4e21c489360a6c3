"""Which files in an output folder are ours to replace.

Every result leaves a receipt with its digest (`files.atomic`), and is ours while it matches.
Version 0.1.0 left no receipts, so its results are known by what they say of themselves.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from datafree.results.stored import POSTERIOR, SAMPLES
from datafree.support.errors import InputError
from datafree.support.files import PARTIAL, digest, read_json, receipt

FOREIGN = "{} is in the way, and datafree did not write it"
SCRAP = f"{PARTIAL}{'[0-9a-f]' * 8}-*"
# What Snakemake, a file manager or a killed job leaves in a folder.
LITTER = (".snakemake_timestamp", ".DS_Store", SCRAP)
# By a file's name, what only version 0.1.0 would have written in it.
SIGNATURES = {
    "*.json": rb'\A\{\n "format": 1,\n.*\n  "source_digest": "\w{16}",\n',
    "report.html": rb'<h2>How this was made</h2>\n<p class="aside">datafree ',
    "rates.csv": rb"\A[^\r]*,row,status,reason,sd_lnA,sd_Ea,corr_lnA_Ea,",
    "covariances.csv": rb"\Arow,reaction,lnA,n,Ea,A_units,Ea_units,var_lnA,",
    "uncertainty_factors.csv": rb"\Arow,reaction,T,k,factor_joint,factor_independent\r\n",
    "samples.csv": rb"\Arow,sample,lnA,n,Ea\r\n",
    "delays.csv": rb"\Arates,number,T_K,P_Pa,delay_s,failure\r\n",
    "matches.csv": rb"\Arow,reaction,source,match,mechanism_reaction,detail\r\n",
    "table1.csv": rb"\Ak,D,D_star,gamma,gamma_star\r\n",
    "claims.csv": rb"\Asource,claim,published,ours,criterion,agrees\r\n",
    "published.yaml": rb"datafree:.*?new rates for",
    "sample_[0-9]*.yaml": rb"datafree:.*?new rates for",
}
# A user's file could say as much, so these count only beside a workflow's logs or claims.
WEAK_SIGNATURES = {"figures/*": rb"Matplotlib", "tables/*.csv": rb"\At,y(,error)?\r\n"}


def _is_signed(path: Path, signatures: dict[str, bytes]) -> bool:
    patterns = [
        pattern for name, pattern in signatures.items() if path.match(name) and path.is_file()
    ]
    return any(re.search(pattern, path.read_bytes(), re.DOTALL) for pattern in patterns)


def _are_a_posteriors_samples(path: Path) -> bool:
    beside = path.with_name(POSTERIOR)
    if path.name != SAMPLES or not _is_signed(beside, SIGNATURES):
        return False
    posterior = read_json(beside)
    header, *rows = path.read_bytes().splitlines() or [b""]
    return (
        posterior["verdict"] == "consistent"
        and header == ",".join(posterior["parameters"]).encode()
        and len(rows) == 20_000
    )


def contents(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if not any(map(path.match, LITTER))]


def _fault(path: Path, root: Path, work: Path) -> str | None:
    """Why replacing `path` would lose something of the user's, if it would."""
    foreign = FOREIGN.format(path)
    if path.is_symlink():
        return foreign
    if path.is_dir():
        if path.suffix:
            return foreign
        return next(filter(None, (_fault(each, root, work) for each in contents(path))), None)
    if not path.exists():
        return None
    if (note := receipt(root, path)).is_file():
        is_intact = note.read_text() == digest(path.read_bytes())
        return None if is_intact else f"{path} has changed since datafree wrote it"
    has_company = (work / "logs").is_dir() or _is_signed(
        path.parent.parent / "claims.csv", SIGNATURES
    )
    signatures = SIGNATURES | WEAK_SIGNATURES if has_company else SIGNATURES
    return None if _is_signed(path, signatures) or _are_a_posteriors_samples(path) else foreign


def refusal(fault: str) -> InputError:
    return InputError(f"--out: {fault}; move it away, or choose another folder")


def check_ours(paths: Iterable[Path], root: Path, work: Path) -> None:
    """Raise an `InputError` unless every one of `paths` under `root` is absent or ours."""
    for path in paths:
        if fault := _fault(path, root, work):
            raise refusal(fault)


def check_inputs_survive(inputs: Iterable[Path], results: Iterable[Path]) -> None:
    """A result of ours may be this run's input, under any name."""
    existing = [path for path in results if path.exists()]
    for path in filter(Path.exists, inputs):
        for place in (path, *path.resolve().parents):
            if any(map(place.samefile, existing)):
                raise InputError(f"--out: the results would replace {path}; choose another folder")
