# /// script
# requires-python = "==3.11.*"
# dependencies = ["pdfminer.six==20181108", "chardet==5.2.0"]
# [tool.scoreboard]
# answer = ['group_textboxes']
# fixed = ["pdfminer.six==20191110", "chardet==5.2.0"]
# ///
"""Analysing the layout of a PDF page with many separate labels takes cubic time.

Report: https://github.com/pdfminer/pdfminer.six/pull/302
Cause: after each merge of two boxes, group_textboxes filters and rebuilds its whole sorted list of
the distances between pairs of boxes. Later releases keep them in a heap.
"""

import io
import random
from collections import Counter

from pdfminer.converter import PDFPageAggregator
from pdfminer.layout import LAParams, LTTextBox
from pdfminer.pdfinterp import PDFPageInterpreter, PDFResourceManager
from pdfminer.pdfpage import PDFPage


def site_plan(rng):
    labels = [
        f"BT /F1 6 Tf {30 + 55 * x + rng.uniform(0, 9):.2f} {30 + 32 * y + rng.uniform(0, 9):.2f}"
        f" Td ({rng.choice('ABCD')}-{rng.randrange(1000, 9999)}) Tj ET"
        for x in range(14)
        for y in range(22)
    ]
    stream = "\n".join(labels)
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 842 842] /Contents 4 0 R"
        " /Resources << /Font << /F1 5 0 R >> >> >>",
        f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    text, table = "%PDF-1.4\n", "xref\n0 6\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    trailer = f"trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{len(text)}\n%%EOF\n"
    return (text + table + trailer).encode()


def read_labels(document):
    resources = PDFResourceManager()
    device = PDFPageAggregator(resources, laparams=LAParams())
    interpreter = PDFPageInterpreter(resources, device)
    for page in PDFPage.get_pages(io.BytesIO(document)):
        interpreter.process_page(page)
        for item in device.get_result():
            if isinstance(item, LTTextBox):
                yield item.get_text().strip()


def main():
    rng = random.Random(5)
    zones = Counter()
    for _ in range(2):
        zones.update(label[0] for label in read_labels(site_plan(rng)))
    print(sorted(zones.items()))


if __name__ == "__main__":
    main()
