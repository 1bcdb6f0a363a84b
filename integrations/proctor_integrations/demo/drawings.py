"""The sample's files. Each comes out the same on every run, so that adding it again changes nothing."""

import io

from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

_SALES = {"January": 420, "February": 465, "March": 610, "April": 540}
_LEASE = {
    "Lease: 12 Harbour Street": [
        "This lease is made between Marta Silva, the landlord, and Ana Costa, the tenant.",
        "The premises are the ground floor of 12 Harbour Street, to be used as a bakery.",
        "The monthly rent is 1,850 euros, due on the first working day of each month.",
        "The tenant pays a deposit of 3,700 euros on signing.",
    ],
    "Repairs and notice": [
        "The landlord maintains the roof, the outer walls and the water supply.",
        "The tenant maintains the ovens and has the chimney swept once a year.",
        "Either party may end the lease by giving 90 days of notice in writing.",
    ],
}


def boat_picture() -> bytes:
    """A picture without words, so that some of what it shows is in no text."""
    picture = Image.new("RGB", (1024, 768), "lightskyblue")
    draw = ImageDraw.Draw(picture)
    draw.ellipse((810, 60, 950, 200), fill="gold")
    draw.rectangle((0, 540, 1024, 768), fill="steelblue")
    draw.line((500, 110, 500, 520), fill="saddlebrown", width=12)
    draw.polygon([(512, 120), (512, 480), (750, 480)], fill="crimson")
    draw.polygon([(488, 190), (488, 480), (310, 480)], fill="white")
    draw.polygon([(250, 510), (790, 510), (700, 610), (340, 610)], fill="darkgreen")
    for left in (400, 500, 600):
        draw.ellipse((left, 540, left + 36, 576), fill="white")
    png = io.BytesIO()
    picture.save(png, "PNG")
    return png.getvalue()


def sales_chart() -> bytes:
    figure = Figure(figsize=(8, 5), dpi=120, layout="tight")
    axes = figure.subplots()
    axes.bar_label(axes.bar(list(_SALES), list(_SALES.values()), color="darkorange"), padding=4, fontsize=13)
    axes.set_title("Loaves sold per month", fontsize=16)
    axes.set_ylim(0, 700)
    axes.tick_params(labelsize=13)
    png = io.BytesIO()
    figure.savefig(png, format="png")
    return png.getvalue()


def lease_pdf() -> bytes:
    pdf = io.BytesIO()
    # Embedded TrueType keeps the text as text, where the default Type 3 fonts draw it.
    with rc_context({"pdf.fonttype": 42}), PdfPages(pdf, metadata={"CreationDate": None}) as pages:
        for heading, clauses in _LEASE.items():
            page = Figure(figsize=(8.27, 11.69))
            page.text(0.1, 0.9, heading, fontsize=18, weight="bold")
            page.text(0.1, 0.87, "\n".join(clauses), fontsize=11, linespacing=1.6, verticalalignment="top")
            pages.savefig(page)
    return pdf.getvalue()
