"""Join the tables that the parts of one benchmark wrote, and summarise them."""

import argparse
from pathlib import Path

import pandas as pd

from benchmarks.scorer import summary
from datafree.support.files import write_text

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, help="the file for each case's scores")
    parser.add_argument("summary", type=Path, help="the file for each method's figures")
    parser.add_argument("parts", type=Path, nargs="+")
    options = parser.parse_args()
    table = pd.concat(map(pd.read_csv, options.parts), ignore_index=True)
    write_text(options.cases, table.to_csv(index=False, float_format="%.6g"))
    write_text(options.summary, summary(table).to_csv(float_format="%.4g"))
