"""Reading localization tables, against pandas. Run as `python -m benchmarks.reading [ROWS]`."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import scopescore
from benchmarks.harness import duration, fastest, heading, row, verdict
from scopescore import work
from scopescore.readers.location import digest

TARGET = 3


def thunderstorm_table(rows):
    random = np.random.default_rng(rows)
    ranges = {
        "x [nm]": 50_000,
        "y [nm]": 50_000,
        "sigma [nm]": 300,
        "intensity [photon]": 5_000,
        "offset [photon]": 100,
        "bkgstd [photon]": 30,
        "uncertainty [nm]": 40,
    }
    numbers = {name: random.uniform(0, top, rows).round(5) for name, top in ranges.items()}
    return pl.DataFrame({"id": np.arange(rows) + 1, "frame": np.arange(rows) // 50 + 1, **numbers})


def bare_polars(path):
    """The columns that we read, with no check of any row."""
    return len(pl.read_csv(path, columns=["frame", "x [nm]", "y [nm]", "intensity [photon]"]))


def compare(label, path, target=None, **dialect):
    def ours():
        return scopescore.read(path)

    calls = {"ours": ours, "pandas": partial(pd.read_csv, path, **dialect)}
    (mine, points), (theirs, table) = fastest(calls, seconds=1, least=2).values()
    np.testing.assert_allclose(points.coordinates, table[["x [nm]", "y [nm]"]], rtol=1e-14)
    np.testing.assert_array_equal(points.frame, table["frame"])
    ratio = theirs / mine
    row(
        label,
        duration(mine),
        duration(theirs),
        f"{ratio:.1f}",
        verdict(ratio >= target, target) if target else "",
    )


def main(rows=10_000_000):
    print(f"pandas {pd.__version__}, {work.threads()} threads. We also hash the file and check every row.")
    heading("ThunderSTORM file", "scopescore.read", "pandas.read_csv", "Ratio", "Target")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for count in (1_000, 50_000, rows // 10, rows):
            thunderstorm_table(count).write_csv(path)
            compare(f"{count:,} rows", path, TARGET if count == rows else None)

        hashing, parsing = partial(digest, [path]), partial(bare_polars, path)
        steps = {"SHA-256 alone": hashing, "polars alone": parsing}
        floors = fastest(steps | {"both at once": partial(work.both, hashing, parsing)}, 1, 2)
        for label, (seconds, _) in floors.items():
            row(f"the same file: {label}", duration(seconds), "", "", "")

        table = thunderstorm_table(rows // 10)
        table.write_csv(path, separator=";", decimal_comma=True, line_terminator="\r\n")
        compare(f"{len(table):,} rows, decimal commas and CRLF", path, sep=";", decimal=",")
        path.write_text(table.write_csv(separator="\t"), encoding="utf-16")
        compare(f"{len(table):,} rows, UTF-16 and tabs", path, sep="\t", encoding="utf-16")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
