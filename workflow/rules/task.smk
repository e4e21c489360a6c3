# `datafree rates` and `datafree propagate`: a rule for each `Step` of a `runs.task.Task`.


include: "common.smk"


def stem_of(each):
    return each["name"] + ("/{index}" if each["batches"] else "")


def call_of(each, wildcards):
    if not each["batches"]:
        return each["call"]
    return each["call"] | {"batch": {"index": int(wildcards.index), "count": each["batches"]}}


rule task:
    input:
        [name for each in TASK["rules"] for name in each["results"]],


for each in TASK["rules"]:

    rule:
        name:
            each["name"]
        input:
            each["inputs"] or anchor(),
        output:
            *(name if Path(name).suffix else directory(name) for name in each["results"]),
            **({} if each["results"] else {"value_file": f"{WORK}/{stem_of(each)}.pickle"}),
        log:
            f"{WORK}/logs/{stem_of(each)}.log",
        conda:
            ENVIRONMENT
        resources:
            mem_mb=grows(each["mem_mb"]),
            runtime=grows(each["minutes"]),
        params:
            settings=lambda wildcards, each=each: as_json(**call_of(each, wildcards))(wildcards),
            files=named_files,
        shell:
            call("datafree.runs.task:perform")
