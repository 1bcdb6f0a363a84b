"""Reads PDFs: text in reading order, tables, figures and pictures of pages.

`reader` is the front. Its child processes run `engine`, the only module that imports PyMuPDF.
The other modules are plain Python that makes sense of what `engine` finds on a page. They stand in for pymupdf4llm,
which takes over 20 times as long for a page, and leaves out comments.
"""

from proctor.ingest.pdf.content import Column, Document, Page, PageTables
from proctor.ingest.pdf.reader import PdfReader, Stored

__all__ = ["Column", "Document", "Page", "PageTables", "PdfReader", "Stored"]
