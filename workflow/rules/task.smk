# A command with `--profile`, such as `datafree run` or `meta`: the steps of its
# `datafree.runs.task.Task`, as rules. Steps of one name share a rule, with the wildcard `part`.

from functools import partial

from datafree.runs.fingerprint import fingerprint


include: "common.smk"


STEPS = {}  # by name, and then by part
for step in TASK["steps"]:
    STEPS.setdefault(step["name"], {})[step["part"]] = step


def of_step(name, key):
    """A function of a job's wildcards that gives one entry of its step."""
    return lambda wildcards: STEPS[name][wildcards.get("part", "")][key]


def batch(name, wildcards):
    """The `index` of a job's batch or replicate, and the `count` of the batches."""
    if "index" not in wildcards.keys():
        return {}
    count = of_step(name, "batches")(wildcards)
    return {"index": int(wildcards.index)} | ({"count": count} if count else {})


rule:
    """Ask for every result of the task."""
    name:
        TASK["target"]
    input:
        [result for step in TASK["steps"] for result in step["results"]],


for position, (name, parts) in enumerate(STEPS.items()):
    step = next(iter(parts.values()))

    rule:
        """Call one step's function with the values of the steps that it needs."""
        name:
            name
        input:
            of_step(name, "inputs") if step["needs"] else anchor(),
        output:
            *(result if Path(result).suffix else directory(result) for result in step["results"]),
            **({} if step["results"] else {"value_file": f"{WORK}/{step['pattern']}"}),
        log:
            Path(WORK, "logs", step["pattern"]).with_suffix(".log"),
        # Earlier steps go first, since most others wait for them.
        priority: len(STEPS) - position
        group:
            # A rule with any group, even a function that gives None, is not a local one.
            None if step["is_local"] else of_step(name, "group")
        localrule: step["is_local"]
        conda:
            ENVIRONMENT
        resources:
            mem_mb=grows(of_step(name, "mem_mb")),
            runtime=grows(of_step(name, "minutes")),
        params:
            settings=as_json(
                function=step["function"],
                code=fingerprint(step["function"]),
                needs=of_step(name, "needs"),
                settings=of_step(name, "settings"),
                batch=partial(batch, name),
                save=step["save"],
            ),
            files=named_files,
        shell:
            call("datafree.runs.task:perform")
