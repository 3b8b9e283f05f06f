"""What could be read in two ways is refused with its cause and place, and the option that is named settles it."""

import io
import re

import numpy as np
import pandas as pd
import pytest

import logitd
from tests.support.data import by_term
from tests.support.http import ok, problem
from tests.tables.forms import CLEAN, FORMATS, as_csv, text

OPTIONS = {"target": "defaulted", "validation": "none"}


def with_line(number, line):
    lines = text(CLEAN).splitlines()
    return "\n".join([*lines[: number - 1], line, *lines[number - 1 :]]).encode()


EXTRA_LINES = {
    "totals": (152, f"Total,{CLEAN.age.sum()},{CLEAN.income.sum()},,,,,", "totals_row"),
    "totals with no label": (152, f',{CLEAN.age.sum()},"{CLEAN.income.sum():,.2f}",,,,,', "totals_row"),
    "units": (2, ",years,EUR,m,,,,", "extra_header"),
    "second header": (2, "Datum,Alter,Einkommen,Maß,Gebiet,Filiale,Eigner,Ausfall", "extra_header"),
    "long row": (40, "2021-01-01,30,1,000.5,0.5,NA,007,no,no", "ragged_row"),
    "short row": (40, "2021-01-01,30,1000.5,0.5,NA,007,no", "ragged_row"),
}


@pytest.mark.parametrize(("line", "cells", "code"), EXTRA_LINES.values(), ids=EXTRA_LINES)
def test_a_line_that_is_no_row_is_named_and_can_be_skipped(line, cells, code, endpoint, clean, clean_scores):
    body = with_line(line, cells)
    for refusal in map(problem, (endpoint.post("train", body, **OPTIONS), clean.post("predict_proba", body))):
        assert refusal["code"] == code
        assert f"skip_lines={line}" in refusal["detail"]
    assert by_term(endpoint.train(body, skip_lines=line, **OPTIONS)) == by_term(ok(clean.get("report")))
    assert ok(clean.post("predict_proba", body, skip_lines=line))["probabilities"] == clean_scores


@pytest.mark.parametrize("form", ["csv", "xlsx with a title"])
@pytest.mark.parametrize(("label", "order"), [("{} Total", 1), ("Subtotal", 1), ("TOTAL {}", -1)])
def test_subtotals_are_named_and_can_be_skipped(form, label, order, endpoint):
    rows = CLEAN[["region", "age", "income", "defaulted"]].replace({"NA": "west"}).sort_values("region")
    parts = [
        part
        for region, own in rows.groupby("region")
        for part in (own, pd.DataFrame({"region": [label.format(region)], "income": own.income.sum()}))[::order]
    ]
    expected, body = (
        by_term(endpoint.train(FORMATS[form](rows), **OPTIONS)),
        FORMATS[form](pd.concat(parts)[rows.columns]),
    )
    for refusal in map(problem, (endpoint.post("train", body, **OPTIONS), endpoint.post("predict_proba", body))):
        assert refusal["code"] == "totals_row"
    lines = re.search(r"skip_lines=([\d,]+)", refusal["detail"])[1]
    assert by_term(endpoint.train(body, skip_lines=lines, **OPTIONS)) == expected


def test_a_level_or_a_note_may_speak_of_totals():
    def table(seed, rows):
        random = np.random.default_rng(seed)
        counts = pd.DataFrame(random.poisson(1.5, (rows, 8))).add_prefix("n")
        return counts.assign(
            damage=random.choice(["Total loss", "Minor", "Major", "None"], rows), y=np.arange(rows) % 2
        )

    model = logitd.train(io.BytesIO(as_csv(table(0, 300))), validation="none")
    for seed in range(100):
        assert len(model.predict_proba(io.BytesIO(as_csv(table(seed, 10))))) == 10
    for note in ("paid as a lump sum", "Total loss"):
        notes = table(0, 3).assign(note=["a", "b", note], other=[1, 2, None])
        assert len(model.predict_proba(io.BytesIO(as_csv(notes)))) == 3


@pytest.mark.parametrize("form", ["csv", "jsonl", "xlsx", "parquet"])
@pytest.mark.parametrize(("mark", "unit"), [("point", 1), ("comma", 1000)])
def test_a_comma_before_three_digits_needs_the_decimal_mark(form, mark, unit, endpoint):
    whole = CLEAN[["opened", "defaulted"]].assign(income=CLEAN.income.astype(int))
    body = FORMATS[form](whole.assign(income=whole.income.map("{:,}".format)))
    meant = whole.assign(income=whole.income / unit)
    refusals = [problem(endpoint.post("train", body, **OPTIONS))]
    assert by_term(endpoint.train(body, decimal=mark, **OPTIONS)) == by_term(endpoint.train(meant, **OPTIONS))
    refusals.append(problem(endpoint.post("predict_proba", body)))
    assert ok(endpoint.post("predict_proba", body, decimal=mark))["probabilities"] == endpoint.probabilities(meant)
    for refusal in refusals:
        assert (refusal["code"], refusal["errors"][0]["column"]) == ("ambiguous_number", "income")
        assert "decimal=comma" in refusal["detail"]


@pytest.mark.parametrize(("form", "line"), [("csv", 122), ("jsonl", 121), ("xlsx with a title", 126)])
def test_a_stray_word_never_retypes_a_column(form, line, endpoint, clean):
    body = FORMATS[form](CLEAN.assign(income=CLEAN.income.astype(object).mask(CLEAN.index == 120, "unknown")))
    training = problem(endpoint.post("train", body, **OPTIONS))
    assert "categorical" in training["detail"]
    for refusal in (training, problem(clean.post("predict_proba", body))):
        assert [(cell["row"], cell["line"], cell["column"]) for cell in refusal["errors"]] == [(120, line, "income")]


def test_a_stray_word_does_not_turn_a_first_row_into_a_header(endpoint):
    frame = CLEAN[["age", "income", "größe", "defaulted"]].astype({"age": object})
    frame.loc[0, "age"] = "old"
    assert problem(endpoint.post("train", as_csv(frame, header=False)))["errors"][0]["line"] == 1


def test_repeated_names_are_refused(endpoint, clean):
    body = as_csv(CLEAN.assign(other=1).rename(columns={"other": "age"}))
    for refusal in map(problem, (endpoint.post("train", body, **OPTIONS), clean.post("predict_proba", body))):
        assert refusal["code"] == "repeated_names"
        assert "'age'" in refusal["detail"]


def test_three_spellings_of_the_outcome_are_listed(endpoint):
    frame = CLEAN.assign(defaulted=CLEAN.defaulted.mask(CLEAN.index == 9, "y"))
    assert "'no', 'y', 'yes'" in problem(endpoint.post("train", frame, **OPTIONS))["detail"]


@pytest.mark.parametrize("cells", ['"a,1,0\nb,2,0\n"c,3,0\n', '"a,1,0\nb,2,0\n', '""a",1,0\nb,2,0\n",3,0\n'])
def test_a_quote_that_is_left_open_swallows_no_rows(cells, client):
    body = "note,worst perimeter,worst concave points\n" + "x,1,0\n" * 300 + cells
    assert "line 302" in problem(client.post("/predict_proba", content=body))["detail"]


def test_quotes_and_padding_inside_a_cell_are_its_own(client):
    notes = ['5" pipe', 'say "hi" , then go', "two\nlines"]
    body = 'note,worst perimeter,worst concave points\n5" pipe,1,0\n "say ""hi"" , then go" ,1,0\n"two\nlines",1,0\n'
    assert ok(client.post("/predict_proba?keep=note", content=body))["keep"] == {"note": notes}


@pytest.mark.parametrize(
    ("body", "named"), [(b"%PDF-1.7", "PDF"), (b"\xd0\xcf\x11\xe0", ".xls"), (b"\0" * 99, "format")]
)
def test_a_file_of_another_kind_is_named(body, named, clean):
    assert named in problem(clean.post("predict_proba", body))["detail"]


def test_an_unlabelled_total_is_known_in_a_file_of_several_pieces(tmp_path):
    rows, line = 300_000, "x" * 120 + ",1,2,0\n"
    (path := tmp_path / "long.csv").write_text(f"note,a,b,y\n{line * rows},{rows},{2 * rows},\n")
    with pytest.raises(logitd.InvalidInputError, match=f"Line {rows + 2} is a row of totals"):
        logitd.train(path)
