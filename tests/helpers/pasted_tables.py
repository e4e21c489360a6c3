"""A header and cells to write small tables with, and the study that such a table gives."""

import datafree
from datafree.study.experiments import study_from

HEADER = "Variable\tOR (95% CI)\n"
A, B, C = "1.65 (1.32–2.06)", "1.59 (1.33–1.90)", "1.30 (0.98–1.71)"

FLOATED = "Smoking\tHR (95% CI)\nNever\t1.00 (0.73–1.36)\n"
FLOATED += "Former\t1.30 (1.15–1.47)\nCurrent\t1.52 (1.36–1.71)"


def settings(path, answers=None, fit=None, **keys):
    table = {"file": str(path), "answers": answers, "fit": fit}
    return study_from({"regression": table, **keys}).settings


def settings_also_when_tidy(path, answers=None, fit=None, **keys):
    """The settings of a table's study, after checking that its tidy file gives the same."""
    tidy = path.with_name("tidy.csv")
    datafree.read_table(path, answers).write(tidy)
    direct, again = settings(path, answers, fit, **keys), settings(tidy, None, fit, **keys)
    assert direct["table_read"]["cells"] == again["table_read"]["cells"]
    assert direct | {"table_read": None} == again | {"table_read": None}
    return direct
