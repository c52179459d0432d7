import csv

import numpy as np

from ketnet.files.spreadsheet import write_csv


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    texts = ["=1+1", "@SUM(A1)", " -2+3", "+x", "-1", 'a,"b"\n', "é"]
    numbers = np.array([-1.5, np.nan, 1e-300, 0.1 + 0.2, 0, 1, 2])
    write_csv(tmp_path / "a.csv", {"=name": texts, "value": numbers})
    with open(tmp_path / "a.csv", encoding="utf-8", newline="") as file:
        names, values = zip(*csv.reader(file), strict=True)
    assert names == ("'=name", "'=1+1", "'@SUM(A1)", "' -2+3", "'+x", *texts[4:])
    assert values[1:5] == ("-1.5", "", "1e-300", "0.30000000000000004")
