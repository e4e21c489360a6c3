# workflow/accuracy.yaml, checked, and the command line of each benchmark's jobs.

from functools import cache

from pydantic import NonNegativeInt, PositiveInt

from datafree.study.documents import Section
from datafree.support.files import digest
from datafree.support.provenance import library_versions


class BenchmarkSize(Section):
    cases: PositiveInt | None = None
    jobs: PositiveInt


class AccuracySettings(Section):
    seed: NonNegativeInt
    scored: dict[str, BenchmarkSize]


ACCURACY_SETTINGS = checked(AccuracySettings, config["accuracy"], "workflow/accuracy.yaml")
ACCURACY = "results/accuracy"
PUBLIC_FITS = f"{WORK}/accuracy/fits/{{section}}"
SCORED_PART = f"{WORK}/accuracy/{{benchmark}}/{{part}}.csv"


def run_benchmark(command):
    """The shell line for a module of benchmarks/, which only a checkout has, and its arguments."""
    path = shlex.quote(str(workflow_root())) + ":${{PYTHONPATH:-}}"
    return 'exec > {log:q} 2>&1; PYTHONPATH=%s "$PYTHON" -P -m benchmarks.%s' % (path, command)


@cache
def code_digest():
    folders = [workflow_root() / name for name in ("src", "benchmarks", "tests/helpers")]
    sources = [path.read_bytes() for folder in folders for path in sorted(folder.rglob("*.py"))]
    return digest(*sources, str(library_versions()).encode())


def benchmarked_code(wildcards):
    """A hash of the package, the benchmarks and their simulators. An edit to any reruns the jobs."""
    return code_digest()


def public_fits(wildcards):
    """The folder of fits that a benchmark on real data reads. A simulated one reads nothing."""
    section, _, module = wildcards.benchmark.partition(".")
    return expand(PUBLIC_FITS, section=section) if module == "real" else []


def benchmark_options(wildcards):
    """The options that make a benchmark score one job's part of its cases."""
    size = ACCURACY_SETTINGS.scored[wildcards.benchmark]
    cases = ["--cases", size.cases] if size.cases else []
    return [*cases, "--seed", ACCURACY_SETTINGS.seed, "--part", wildcards.part, size.jobs]


def scored_parts(wildcards):
    jobs = ACCURACY_SETTINGS.scored[wildcards.benchmark].jobs
    return expand(SCORED_PART, benchmark=wildcards.benchmark, part=range(jobs))
