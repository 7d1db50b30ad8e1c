"""Runs a notebook whose cells work in the kernel and on a Dask worker."""

import nbclient
import nbformat

CELLS = [
    "import time, distributed\nclient = distributed.Client(n_workers=1, dashboard_address=None)",
    "def there():\n    pause = 0.5\n    time.sleep(pause)  # far away",
    "def here():\n    time.sleep(0.5)  # near by",
    "client.submit(there).result()\nhere()",
    "client.close()",
]
cells = [nbformat.v4.new_code_cell(text) for text in CELLS]
nbclient.NotebookClient(nbformat.v4.new_notebook(cells=cells), timeout=150).execute()
