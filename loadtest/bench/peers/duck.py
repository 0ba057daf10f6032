"""Convert JSON lines to Parquet with DuckDB on one thread, and print what that took.

Usage: duck.py INPUT OUTPUT COLUMNS, where COLUMNS is a DuckDB struct of names and types.
"""

import json
import sys
import time

import duckdb


def main(source: str, target: str, columns: str) -> None:
    """Time the conversion alone, then count the ids that it wrote."""
    database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    database.execute("SET enable_progress_bar = false")
    copy = (
        f"COPY (SELECT * FROM read_json($source, format = 'newline_delimited', columns = {columns})) "
        "TO $target (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1)"
    )
    began = time.process_time()
    database.execute(copy, {"source": source, "target": target})
    cpu = time.process_time() - began
    [(ids,)] = database.execute("SELECT count(DISTINCT id) FROM read_parquet(?)", [target]).fetchall()
    print(json.dumps({"cpu": cpu, "ids": ids}))


if __name__ == "__main__":
    main(*sys.argv[1:])
