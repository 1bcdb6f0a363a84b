"""Reads PDFs: text in reading order, tables, figures and pictures of pages.

`reader` is the front. It borrows a child process from `pool`, and `process` is its line to it. There, `worker` answers
requests with `engine`, the only module that imports PyMuPDF. The other modules are plain Python that makes sense of
what `engine` finds on a page.
"""

from proctor.ingest.pdf.document import Column, Document, Page, PageTables
from proctor.ingest.pdf.process import Stored
from proctor.ingest.pdf.reader import PdfReader

__all__ = ["Column", "Document", "Page", "PageTables", "PdfReader", "Stored"]
