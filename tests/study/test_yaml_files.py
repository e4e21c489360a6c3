"""Study files as people type, paste and save them."""

import pytest
from helpers.spellings import NUMBERS_AS_PRINTED, STYLES, spelt
from hypothesis import given, settings
from hypothesis import strategies as st

from datafree.study.experiments import LONE, read_study
from datafree.study.printed import Printed
from datafree.study.yaml_files import read_yaml
from datafree.support.errors import InputError

STUDY = """\
title: Müller’s line
model: a + b * x
inputs:
  x: {{values: [{0}, {1}, 3]}}
parameters:
  a: {{value: {0}, standard_error: ±0.10}}
  b:
    guess: {1}
"""


def content(folder, text):
    (folder / "study.yaml").write_text(text, encoding="utf-8")
    return read_yaml(folder / "study.yaml")


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(
    numbers=st.tuples(NUMBERS_AS_PRINTED, NUMBERS_AS_PRINTED),
    style=STYLES,
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n"]),
    space=st.sampled_from([" ", "\u00a0"]),
)
def test_any_spelling_of_a_study_gives_its_numbers(
    tmp_path_factory, numbers, style, encoding, newline, space
):
    text = STUDY.replace(": ", ":" + space).replace("\n", newline)
    text = text.format(*(spelt(number, *style) for number in numbers))
    if text.encode(encoding, "ignore").decode(encoding) != text:
        encoding = "utf-8"
    path = tmp_path_factory.mktemp("study") / "study.yaml"
    path.write_bytes(text.encode(encoding))
    study, (first, second) = read_study(path).experiments[LONE], map(float, numbers)
    assert study.title == "Müller’s line"
    assert study.inputs["x"].values == [first, second, 3]
    assert (study.parameters["a"].start, study.parameters["b"].start) == (first, second)


@pytest.mark.parametrize("text", ["1.50e-4", "1.50×10⁻⁴", "1.50 × 10−4", "0.000150", "1.50D-04"])
def test_a_pasted_power_keeps_the_last_digit(text):
    assert Printed.parse(text) == Printed(1.5e-4, 5e-7)


@pytest.mark.parametrize(
    "text", ["10-4", "2*105", "2×100", "1 000", "1e999", "0e99999999999", "±2"]
)
def test_what_is_no_one_number_is_refused(text):
    with pytest.raises(ValueError, match=r"not a number|too large"):
        Printed.parse(text)


@pytest.mark.parametrize(
    "text",
    [
        "[900, 1,100]",
        "[1,100, 1,200]",
        "[1,000]",
        "[0,5, 1,5]",
        "[900,1,050]",
        "{value: 1,5, b: 2}",
    ],
)
def test_a_comma_inside_a_number_is_refused(tmp_path, text):
    with pytest.raises(InputError, match=r"line 2: '\d,\d+' is ambiguous"):
        content(tmp_path, f"a: 1\nx: {text}")


@pytest.mark.parametrize(
    "text", ["[1,500]", "[0,100,200]", "[1,2,3, 4]", "[0.5,1.5, 2]", "[1,2,\n  3,4]", "[1,0.05]"]
)
def test_a_list_needs_no_spaces(tmp_path, text):
    assert content(tmp_path, f"x: {text}")["x"] == text[1:-1].replace(",", " ").split()


def test_aliases_and_merges_are_read(tmp_path):
    read = content(tmp_path, "---\na: &bar {sd: 1, value: 2}\nb: {<<: *bar, value: 3}\nc: *bar\n")
    assert (read["b"], read["c"]) == ({"sd": "1", "value": "3"}, read["a"])


def chained(link, count):
    return "k0: &k0 [1]\n" + "".join(
        f"k{i + 1}: &k{i + 1} {link.replace('_', f'*k{i}')}\n" for i in range(count)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (chained("[_,_,_,_,_,_,_,_,_,_]", 12), "500,000 values"),
        (chained("[_]", 2000), "nested 30 deep"),
        ("a: " + "[" * 2000 + "]" * 2000, "nested 30 deep|nesting depth"),
        ("a: &a [*a]", "no finished anchor"),
        ("a: 1\n---\nb: 2", "a second document"),
        ("a:\n\tb: 1", "not tabs"),
        ("{[1]: 2}", "a key must be"),
    ],
    ids=range(7),
)
def test_a_file_past_a_limit_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        content(tmp_path, text)


def test_many_mistakes_make_a_short_message(tmp_path):
    (tmp_path / "study.yaml").write_text(STUDY.format(1, 2).replace("3]", "x, " * 500 + "3]"))
    with pytest.raises(InputError, match="and 490 more") as refusal:
        read_study(tmp_path / "study.yaml")
    assert len(str(refusal.value).splitlines()) == 11
