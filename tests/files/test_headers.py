import pandas as pd
import pytest

from tests.files.conftest import estimates, expected

UNDER_THE_HEADER = {
    "units": ["kg,m/s,[%],°C,,,K"],
    "one unit": [",,,,,,USD"],
    "column numbers": ["1,2,3,4,5,6,7"],
    "questions and import keys": [
        "How much?,How far?,Age in 2020,Rate 1-5,Which shade?,Which size?,Outcome",
        ",".join(f'"{{""ImportId"":""QID{i}""}}"' for i in range(7)),
    ],
}


@pytest.mark.parametrize("kind", UNDER_THE_HEADER)
def test_rows_that_describe_the_columns_are_skipped(kind, table, select, tmp_path):
    header, *lines = table.to_csv(index=False).splitlines()
    top = [header, *UNDER_THE_HEADER[kind]]
    text = "\n".join([*top, *lines[:50], "\ufeff" + header, *top[1:], *lines[50:]])
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    result = select(tmp_path / "t.csv", "--include", "v0", "--output", tmp_path / "out.csv")
    assert estimates(result) == expected(table)
    assert [note[:11] for note in result["notes"][1:]] == ["Skipped row", f"Skipped {len(top)} r"]
    assert pd.read_csv(tmp_path / "out.csv")["y"].tolist() == table["y"].tolist()


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_second_header_of_a_survey(name, select, rng, tmp_path):
    answers = {"q": ["Yes", "No"], "y": ["Yes", "No"], "fruit": ["Apple", ""], "": ["Pear", ""]}
    survey = pd.DataFrame({q: rng.choice(own, 60) for q, own in answers.items()})
    survey.loc[-1] = ["Response", "Response", "Apple", "Pear"]
    survey = survey.sort_index()
    (survey.to_csv if name == "t.csv" else survey.to_excel)(tmp_path / name, index=False)
    result = select(tmp_path / name)
    assert (result["n_rows"], result["model"]["classes"]) == (60, ["No", "Yes"])
    assert "Skipped row 2," in result["notes"][-1]


def test_dashes_for_units_are_no_class(table, select, tmp_path):
    text = table.assign(y=["yes", "no"] * 40).to_csv(index=False)
    (tmp_path / "t.csv").write_text(text.replace("\n", "\n-,-,-,-,,-,-\n", 1))
    assert select(tmp_path / "t.csv")["model"]["classes"] == ["no", "yes"]


def test_unusual_first_case_is_kept(table, select, tmp_path):
    table.loc[0, ["shade", "size"]] = "mauve", "huge"
    table.to_csv(tmp_path / "t.csv", index=False)
    assert select(tmp_path / "t.csv")["n_rows"] == 80


@pytest.mark.parametrize("separator", [",", " ", "\t"])
@pytest.mark.parametrize("row", [0, 23, None])
def test_file_with_no_header(row, separator, table, error, select, tmp_path):
    table["v1"] = [7 if i == row else i * i % 5 for i in range(80)]
    table.to_csv(path := tmp_path / "t.data", index=False, header=False, sep=separator)
    assert "--no-header" in error("select", path, "--target", "7")
    result = select(path, "--no-header", "--include", "1", target="7")
    numbered = table.set_axis(["v0", *"23456", "y"], axis=1)
    assert list(estimates(result).values()) == pytest.approx(
        list(expected(numbered).expected.values())
    )


def test_aligned_columns_with_one_tab_and_no_header(select, tmp_path):
    lines = [f'{i % 7 + 2 * i}.0   {i}.5    {i * i % 11}\t"car {i % 3}"' for i in range(30)]
    (tmp_path / "t.data").write_text("\n".join(lines))
    result = select(tmp_path / "t.data", "--no-header", target="1")
    assert (result["selected"], result["n_rows"]) == (["2"], 30)


@pytest.mark.parametrize("names", [range(5), [1990, 1995, 2005, 2010, 2020]])
def test_names_may_be_numbers(names, table, select, tmp_path):
    table.select_dtypes("number").set_axis(names, axis=1).to_csv(tmp_path / "t.csv", index=False)
    assert select(tmp_path / "t.csv", target=names[-1])["n_rows"] == 80


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("other", [[1, 2, 4], ["Ann", "Bo", "Cy"]])
def test_quoted_address_on_two_lines(place, other, select, tmp_path):
    frame = pd.DataFrame({"x": other * 10, "y": ["yes", "no"] * 15})
    frame.insert(place, "address", [f"Flat {i}, High St\nLeeds, UK" for i in range(30)])
    frame.to_csv(tmp_path / "t.csv", index=False)
    result = select(tmp_path / "t.csv")
    assert (result["n_rows"], result["left_out"]) == (30, {"address": "an identifier"})
