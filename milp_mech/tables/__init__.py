"""Reading tables as people save them, and writing tables that spreadsheets open safely."""

from milp_mech.tables.reading import MAX_ROWS, read_table
from milp_mech.tables.table import Table
from milp_mech.tables.writing import write_csv

__all__ = ["MAX_ROWS", "Table", "read_table", "write_csv"]
