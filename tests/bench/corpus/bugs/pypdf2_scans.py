# /// script
# requires-python = "==3.11.*"
# dependencies = ["pypdf2==2.10.8"]
# [tool.scoreboard]
# answer = ['read_string_from_stream']
# fixed = ["pypdf2==2.10.9"]
# ///
"""Reading a PDF that holds an image as a long base64 string is quadratic.

Report: https://github.com/py-pdf/pypdf/pull/1350
Cause: The parser adds each byte of a string to an immutable bytes object, which copies all that
came before. The fix gathers the bytes in a list.
"""

import base64
import random

from PyPDF2 import PdfReader


def write_scan(path, image):
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] >>",
        b"<< /Title (Invoice) /Preview (%s) >>" % base64.b64encode(image),
    ]
    with open(path, "wb") as out:
        out.write(b"%PDF-1.4\n")
        offsets = []
        for number, body in enumerate(objects, 1):
            offsets.append(out.tell())
            out.write(b"%d 0 obj\n%s\nendobj\n" % (number, body))
        table = out.tell()
        out.write(b"xref\n0 5\n0000000000 65535 f \n")
        out.writelines(b"%010d 00000 n \n" % offset for offset in offsets)
        out.write(b"trailer\n<< /Size 5 /Root 1 0 R /Info 4 0 R >>\n")
        out.write(b"startxref\n%d\n%%%%EOF\n" % table)


def main():
    for n in range(2):
        path = f"scan{n}.pdf"
        write_scan(path, random.Random(n).randbytes(390_000))
        reader = PdfReader(path)
        print(reader.metadata.title, len(reader.pages))


main()
