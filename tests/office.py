"""Office files and e-mails, written by other libraries than those that read them."""

import io
import zipfile
from email.message import EmailMessage

_OPEN_NAMESPACES = " ".join(
    f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for prefix, name in {
        "office": "office",
        "style": "style",
        "text": "text",
        "table": "table",
        "draw": "drawing",
    }.items()
)


def word(*parts, header=None, comment=None):
    """A string is a paragraph, bytes are a picture, and a list of rows is a table."""
    import docx

    document = docx.Document()
    for part in parts:
        if isinstance(part, str):
            document.add_paragraph(part)
        elif isinstance(part, bytes):
            document.add_picture(io.BytesIO(part))
        else:
            _fill(document.add_table(len(part), len(part[0])), part)
    if header:
        document.sections[0].header.paragraphs[0].text = header
    if comment:
        document.add_comment(document.paragraphs[0].runs, comment, author="Dana")
    return saved(document)


def slides(*pages):
    """Each slide is a list of parts as for `word`. None has a title, so nothing in the text shows where one ends."""
    import pptx

    deck, box = pptx.Presentation(), (0, 0, 4_000_000, 2_000_000)
    for parts in pages:
        shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
        for part in parts:
            if isinstance(part, str):
                shapes.add_textbox(*box).text_frame.text = part
            elif isinstance(part, bytes):
                shapes.add_picture(io.BytesIO(part), 0, 0)
            else:
                _fill(shapes.add_table(len(part), len(part[0]), *box).table, part)
    return saved(deck)


def workbook(**sheets):
    """Not yet saved, so that a test can change it."""
    import openpyxl

    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def open_document(kind, body, styles=""):
    content = f"<office:document-content {_OPEN_NAMESPACES}><office:automatic-styles>{styles}</office:automatic-styles>"
    content += f"<office:body><office:{kind}>{body}</office:{kind}>"
    return zipped(
        {
            "mimetype": f"application/vnd.oasis.opendocument.{kind}",
            "content.xml": f"{content}</office:body></office:document-content>",
        }
    )


def mail(body, *, html=None, attachments=(), subject="Your invoice"):
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "Zoë Marsh <zoe@example.com>", "ana@example.com", subject
    message.set_content(body, cte="base64")
    if html:
        message.add_alternative(html, subtype="html", cte="base64")
    for name, data in dict(attachments).items():
        message.add_attachment(data, maintype="application", subtype="octet-stream", filename=name)
    return message


def zipped(parts):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def saved(document):
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()


def _fill(table, rows):
    for number, row in enumerate(rows):
        for column, value in enumerate(row):
            table.cell(number, column).text = str(value)
