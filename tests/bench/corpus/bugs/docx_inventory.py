# /// script
# requires-python = "==3.11.*"
# dependencies = ["python-docx==1.1.0", "lxml==6.2.1", "typing-extensions==4.16.0"]
# [tool.scoreboard]
# answer = ['\b(row)?_cells\b|\b_Row\.cells\b']
# fixed = ["python-docx==1.1.2", "lxml==6.2.1", "typing-extensions==4.16.0"]
# ///
"""Filling a Word table row by row is quadratic.

Report: https://github.com/python-openxml/python-docx/issues/174
Cause: _Row.cells goes through Table.row_cells to Table._cells, which builds every cell of the table
each time. The fix makes _Row.cells read its own row alone.
"""

import docx


def main():
    document = docx.Document()
    document.add_heading("Inventory")
    table = document.add_table(rows=0, cols=6)
    for n in range(470):
        item = (f"P{n:05d}", "bracket", f"aisle {n % 40}", n % 90, n % 13, "in stock")
        for cell, value in zip(table.add_row().cells, item):
            cell.text = str(value)
    document.save("inventory.docx")


main()
