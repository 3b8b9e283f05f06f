"""What is particular to workbooks."""

import pandas as pd
import pytest
import xlsxwriter

from tests.support.data import warnings
from tests.support.http import ok, problem
from tests.tables.forms import CLEAN, saved, workbook

TWO_SHEETS = {"Few": CLEAN.head(3), "All loans": CLEAN}


def tumours(*perimeters):
    """Save a sheet in which text that begins with # is a formula's error."""

    def write(file):
        with xlsxwriter.Workbook(file) as book:
            sheet = book.add_worksheet()
            sheet.write_row(2, 1, ["worst perimeter", "worst concave points"])
            for row, cell in enumerate(perimeters, 3):
                sheet.write_row(row, 1, [cell, 0.1])
                if str(cell).startswith("#"):
                    sheet.write_formula(row, 1, "=1/0", None, cell)

    return saved(write)


@pytest.mark.parametrize("sheet", ["All loans", "all LOANS", 2])
def test_a_sheet_is_chosen_by_name_or_number(sheet, clean, clean_scores):
    assert ok(clean.post("predict_proba", workbook(TWO_SHEETS), sheet=sheet))["probabilities"] == clean_scores


def test_by_default_the_first_sheet_with_a_table_is_read_and_the_others_are_named(clean, clean_scores):
    reply = ok(
        clean.post(
            "predict_proba",
            workbook({"Blank": pd.DataFrame(), "Cover": pd.DataFrame({"Loans": ["2024"]}), **TWO_SHEETS}),
        )
    )
    assert reply["probabilities"] == clean_scores[:3]
    assert "All loans" in warnings(reply)["first_sheet"]["message"]


def test_a_misspelt_sheet_gets_a_suggestion(clean):
    assert "mean 'All loans'" in problem(clean.post("predict_proba", workbook(TWO_SHEETS), sheet="Al loans"))["detail"]


def test_an_error_cell_is_not_taken_for_a_missing_value(client):
    (cell,) = problem(client.post("/predict_proba", content=tumours(90, "#DIV/0!", 100)))["errors"]
    assert (cell["line"], cell["message"]) == (5, "'#DIV/0!' is not a number")


def test_numbers_among_text_keep_every_digit(client):
    perimeters = [100.1234567890123, "101.5", 1e-12]
    expected = client.post("/predict_proba", json={"instances": [[float(cell), 0.1] for cell in perimeters]})
    assert (
        ok(client.post("/predict_proba", content=tumours(*perimeters)))["probabilities"]
        == ok(expected)["probabilities"]
    )


def test_whole_numbers_and_days_are_echoed_as_the_sheet_shows_them(clean):
    body = workbook({"Loans": CLEAN.head(1).assign(id=17, day=pd.Timestamp("2024-02-29"))})
    reply = clean.client.post(f"{clean.path}/predict_proba?keep=id,day", content=body, headers={"Accept": "text/csv"})
    assert reply.text.splitlines()[1].startswith("17,2024-02-29,")
