"""A large file, which Arrow cuts up, reads as a small one does."""

import random

import pytest

from gamelang.support.errors import GamelangError
from gamelang.tables import arrow, records

ODD_CELLS = [
    *("", " ", "\xa0", "nan", "1e999", "1_0", "1/3", "25%", "+5", ".5", "1,5", "1.5", "1.234", "0x10", "−3", " 7"),
    *('"a\nb"', '"a""b"', '"a"b', 'a"b', '"a', ' "A"', '""', '"3"', '"x,y;z"', '"\n"', "NA", " '=x"),
]


def odd_file(rng):
    delimiter = rng.choice(",;\t")
    mark = "." if delimiter == "," else rng.choice(".,")
    digits = rng.choice([0, 2, 3])
    rows = [["day", "route", "x", "note"]]
    for day in range(30):
        rows.append(
            [str(day), rng.choice(["A", "b", "Café"]), f"{rng.uniform(1, 99):.{digits}f}".replace(".", mark), ""]
        )
    if rng.random() < 0.15:
        rows = [row[2:3] for row in rows]
    if rng.random() < 0.25:
        rows = [[f'"{cell}"' for cell in row] for row in rows]
    row = rng.choice(rows[1:] + rows[-2:] * 5)
    row[rng.randrange(len(row))] = rng.choice(ODD_CELLS)

    lines = [delimiter.join(row) for row in rows]
    blank = delimiter * (len(row) - 1)
    lines.insert(rng.randint(1, len(lines)), rng.choice(["", blank, f" {blank}", f"{blank}z", f"{blank}{delimiter}"]))
    text = rng.choice(["", "\ufeff", '"A\ntitle"\n\n']) + "\n".join(lines) + rng.choice(["", "\n"])
    return text.replace("\n", rng.choice(["\n", "\r\n", "\r"])).encode()


def outcome(read):
    try:
        return read()
    except GamelangError as error:
        return str(error)


def all_that_is_read(path):
    table = records.read_table(path, ["route", "x"], only_expected=True)
    edges = [(table.place(row), table.cells(row)) for row in (0, 7, -8, -1)]
    table.keep(slice(1, len(table) - 1))
    numbers = outcome(lambda: table.numbers("x").tolist())
    return edges, numbers, outcome(lambda: [list(each) for each in table.distinct("route")])


def test_arrow_and_the_csv_module_give_the_same_cells_and_messages(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "_SAMPLE_CELLS", 8)
    monkeypatch.setattr(records, "_BATCH_ROWS", 8)
    made = []
    monkeypatch.setattr(arrow, "ArrowColumn", lambda cells, make=arrow.ArrowColumn: made.append(1) or make(cells))
    path = tmp_path / "log.csv"
    for seed in range(150):
        path.write_bytes(odd_file(random.Random(seed)))
        results = []
        for least_bytes in 10**9, 0:
            monkeypatch.setattr(records, "_LEAST_BYTES_FOR_ARROW", least_bytes)
            results.append(outcome(lambda: all_that_is_read(path)))
        assert results[0] == results[1], path.read_bytes()
    assert len(made) > 100


@pytest.mark.parametrize(("note", "lines_per_row"), [("plain text", 1), ('"two\n""lines"""', 2)])
def test_a_file_of_several_blocks(tmp_path, note, lines_per_row):
    rows = 120_000
    path = tmp_path / "log.csv"
    lines = [f"k{row // 50_000},{row}.5,{note}\n" for row in range(rows)]
    path.write_text("kind,x,note\n" + "".join(lines) + "k0,soon,\n")
    table = records.read_table(path, ["kind", "x"], only_expected=True)
    with pytest.raises(GamelangError, match=f"log.csv:{2 + rows * lines_per_row}: column `x`: `soon` is not"):
        table.numbers("x")
    table.keep(slice(0, rows))
    assert table.numbers("x").tolist() == [row + 0.5 for row in range(rows)]
    labels, positions = table.distinct("kind")
    assert labels == ("k0", "k1", "k2")
    assert positions.tolist() == [row // 50_000 for row in range(rows)]
