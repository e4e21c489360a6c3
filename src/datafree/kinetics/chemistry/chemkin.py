"""A Chemkin file within the 80 columns that CHEMKIN-II reads of each line.

Cantera pads its equations, prints numbers to 17 digits, and puts all of a reaction's efficiencies
on one line. An older program would drop what lies beyond the last column without a word.
"""

import re
import textwrap

COLUMNS = 80
# Significant digits of a number in a line that is too long. Fewer would not hold a rate to 0.1%.
MOST_DIGITS, FEWEST_DIGITS = 12, 5
_NUMBER = re.compile(r"(?<=[\s/])-?\d+\.\d*(?:e[-+]\d+)?(?=[\s/]|$)|(?<=[\s/])-?\d+e[-+]\d+")


def _wrapped(text: str, before: str = "", after: str = "") -> list[str]:
    """Wrap `text` into lines that fit Chemkin's columns, each between `before` and `after`."""
    width = COLUMNS - len(before + after)
    return [before + line + after for line in textwrap.wrap(text, width, break_on_hyphens=False)]


def _with_fewer_digits(start: str, numbers: str) -> str:
    """Join `start` and `numbers` into a line of a Chemkin file, rounding the numbers to fit it.

    They keep as many digits as the line has room for, but never fewer than `FEWEST_DIGITS`.
    """
    for digits in range(MOST_DIGITS, FEWEST_DIGITS - 1, -1):
        line = start + _NUMBER.sub(lambda found: f"{float(found[0]):.{digits}G}", numbers)  # noqa: B023
        if len(line) <= COLUMNS:
            break
    return line


def _reaction_lines(line: str) -> list[str]:
    """Shorten or split a line of a Chemkin file's REACTIONS section, so that it fits 80 columns."""
    if "=" in line:
        equation, *parameters = line.rsplit(maxsplit=3)
        if len(equation) > COLUMNS // 2:
            equation = equation.replace(" ", "")  # Chemkin needs no blanks there.
        return [_with_fewer_digits(equation, " " + " ".join(parameters))]
    if line.startswith("CHEB /"):
        return _wrapped(line.removeprefix("CHEB /").removesuffix("/"), "CHEB /", "/")
    if re.match(r"[A-Z]+ /", line):
        return [_with_fewer_digits("", line)]
    return _wrapped(line)  # of efficiencies


def within_columns(text: str) -> str:
    """Rewrite a Chemkin file from Cantera so that its lines fit 80 columns.

    Raises a ValueError if a line cannot be made to fit.
    """
    lines = []
    is_reaction = False
    for line in map(str.rstrip, text.splitlines()):
        is_reaction = line.startswith("REACTIONS") or (is_reaction and line != "END")
        data, _, comment = line.partition("!")
        if len(line.encode()) <= COLUMNS:
            lines.append(line)
            continue
        if is_reaction:
            lines += _reaction_lines(data)
        elif data:
            lines.append(data.rstrip())
        lines += _wrapped(comment.strip().encode("ascii", "replace").decode(), "! ")
    if too_long := [line for line in lines if len(line) > COLUMNS]:
        raise ValueError(f"choose yaml, since this needs over {COLUMNS} columns: {too_long[0]}")
    return "\n".join(lines) + "\n"
