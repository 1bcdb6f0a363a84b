"""A file as it would be stored, with no memory around it."""

from proctor.ingest.documents import new_files
from proctor.ingest.files import File, load_file
from proctor.ingest.limits import Limits
from proctor.ingest.pdf import PdfReader
from proctor.ingest.readers.registry import FileReaders

PDFS = PdfReader()
READERS = FileReaders(PDFS)


class Stored:
    def __init__(self, data, name=None, limits=None, **options):
        data, limits = data.encode() if isinstance(data, str) else data, limits or Limits()
        self.files, self.warnings = new_files(load_file(File(data, name=name, **options), limits), READERS, limits)
        first = self.files[0]
        self.mime, self.embedded = first.mime, [file.name for file in self.files[1:]]
        self.pages = {page.page: "\n".join(passage.text for passage in page.passages) for page in first.pictures}
        self.passages = [passage for holder in (first, *first.pictures) for passage in holder.passages]
        self.text = "\n".join(passage.text for passage in self.passages)

    def row(self, word):
        """The one row of a table that holds the word, by its column names."""
        [passage] = [passage for passage in self.passages if word in passage.text]
        assert "table" in passage.tags
        header, *lines = passage.text.splitlines()
        [line] = [line for line in lines if word in line]
        return dict(zip(header.split(" | "), line.split(" | "), strict=False))
