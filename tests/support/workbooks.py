"""Builds XLSX workbooks in which numeric values are stored as numeric cells."""

import io

from xlsxwriter import Workbook


def build_workbook_bytes(**sheets):
    """Return an XLSX file. `sheets` maps each sheet name to its list of rows."""
    with Workbook(file := io.BytesIO()) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for row_index, row in enumerate(rows):
                sheet.write_row(row_index, 0, row)
    return file.getvalue()
