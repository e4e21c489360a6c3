"""What the terminal and a notebook say of a study's several experiments."""

from collections import defaultdict
from typing import Any


def settings_of_several(posterior: dict[str, Any]) -> list[tuple[str, str]]:
    """Under short headings: each model, each presumption and each borrowing, said once."""
    experiments = posterior.get("experiments", {})
    owners = defaultdict(list)
    for name, own in experiments.items():
        read = own["experiment"]
        owners["Model", f"{read['model']}, with {read['noise']} noise"].append(name)
        for line in read["presumed"]:
            owners["Presumed", line].append(name)
    lines = [
        (heading, text if len(names) == len(experiments) else f"{', '.join(names)}: {text}")
        for (heading, text), names in sorted(owners.items(), key=lambda item: item[0][0])
    ]
    return lines + [
        ("Borrowed", f"{row['by']} held {row['parameter']} at {row['value']:g}")
        for row in posterior.get("borrowed", [])
    ]
