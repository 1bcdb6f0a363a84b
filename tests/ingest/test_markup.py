"""HTML, e-mail and JSON: their words, and none of their markup."""

import base64
import json
from pathlib import Path

import pytest

from tests import office
from tests.ingest.readings import Stored
from tests.samples import pdf, photo

HEADERS = "From: Zoë Marsh <zoe@example.com>\nSubject: Your invoice\nTo: ana@example.com"


def test_a_page_loses_its_styles_scripts_and_layout():
    page = f"""<!-- saved --><!DOCTYPE html><title>Hours</title><style>p {{ font-family: serif }}</style>
    <script>track()</script><table><tr><td><table role="presentation"><tr><td>We open at&nbsp;<b>nine</b>.<td>Closed
    <tr><td><a href="https://example.com/map">Map</a><td><a href="https://example.com/{"x" * 90}">Offers</a></table>
    </table><img alt="Our shop" src="data:image/png;base64,{base64.b64encode(photo()).decode()}"><img src="far.png">"""
    stored = Stored(page)
    lines = [line.strip() for line in stored.text.splitlines() if line]
    assert lines == [
        *("Hours", "We open at nine.", "Closed"),
        *("Map (https://example.com/map)", "Offers", "[Picture: Our shop]"),
    ]
    assert (stored.mime, [file.caption for file in stored.files[1:]]) == ("text/html", ["Our shop"])


def test_a_cell_that_spans_rows_stands_in_each():
    page = "<table><tr><th>Year<th>Month<th>Sales<tr><td rowspan=2>2025<td>May<td>4<tr><td>June<td>7</table>"
    assert Stored(page).row("June") == {"Year": "2025", "Month": "June", "Sales": "7"}


@pytest.mark.parametrize(
    "text",
    ["<p> opens a paragraph.", "From: Bo\nTo: Ana\nPhone: 555 0100\n\nCall me.", "[draft] notes", "{name} is a slot"],
)
def test_text_that_only_resembles_markup_is_kept_whole(text):
    stored = Stored(text, "notes.txt")
    assert (stored.text, stored.warnings) == (text, [])


def test_a_mail_gives_its_text_and_attachments():
    message = office.mail(
        "Please pay by Friday.", attachments={"invoice.pdf": pdf("Total 84 euros"), "a.wav": b"OggS\0"}
    )
    stored = Stored(message.as_bytes(), "bill.eml")
    assert stored.text == f"{HEADERS}\nAttachments: invoice.pdf, a.wav\nPlease pay by Friday."
    assert stored.embedded == ["bill.eml/invoice.pdf"]
    assert "Total 84 euros" in stored.files[1].pictures[0].passages[0].text
    assert stored.warnings[0].startswith("Part of bill.eml was not read: bill.eml/a.wav is audio")


def test_of_two_bodies_the_richer_is_read_once():
    message = office.mail("View this in a browser.", html="<style>p{color:red}</style><p>Due on <i>Friday</i>.</p>")
    assert Stored(message.as_bytes().replace(b"\n", b"\r\n")).text == f"{HEADERS}\nDue on Friday."


def test_a_forwarded_mail_is_read_with_what_it_holds():
    outer = office.mail("See below.")
    outer.add_attachment(office.mail("The first.", attachments={"a.txt": b"Inner", "b/a.txt": b"Other"}))
    names = Stored(outer.as_bytes(), "fw.eml").embedded
    assert names == ["fw.eml/forwarded.eml", "fw.eml/forwarded.eml/a.txt", "fw.eml/forwarded.eml/3 a.txt"]


@pytest.mark.parametrize("declared", ["koi8-r", "utf-8", "unknown-8bit"])
def test_a_body_is_read_whatever_charset_it_declares(declared):
    body = "Вчера мы встретились в Москве и обсудили планы на следующий год."
    data = f"From: a@example.com\nContent-Type: text/plain; charset={declared}\n\n{body}".encode("koi8-r")
    assert Stored(data).text == f"From: a@example.com\n{body}"


def test_a_mail_that_is_cut_short_says_so():
    data = office.mail("Hello.", attachments={"a.txt": b"word " * 300}).as_bytes()
    assert any("cut short" in warning for warning in Stored(data[:-500], "a.eml").warnings)


def test_an_outlook_message():
    stored = Stored((Path(__file__).parent / "boiler.msg").read_bytes(), "boiler.msg")
    assert stored.text.splitlines() == [
        'From: "Zoë Marsh" <zoe@example.com>',
        "Date: Mon, 03 Jun 2024 00:00:00 +0000",
        "Subject: Boiler service",
        "To: Ana Reyes <ana@example.com>",
        "Attachments: quote.csv",
        "The engineer comes on Thursday at nine.",
        "The quote is attached.",
    ]
    assert stored.files[1].passages[0].text == "Part | Price\nValve | 48.50\nLabour | 90.00"


def test_json_is_read_as_paths_and_values():
    data = '{"owner": {"name": "Zo\\u00eb", "pets": ["cat", "dog"]}, "rate": 1.50, "rate": null, "on": true, "x": []}'
    assert Stored(data).text == "rate: 1.50\nrate (3): null\non: true\nx: []\nowner: name: Zoë; pets: cat, dog"


def test_base64_in_json_is_left_out_with_a_warning():
    stored = Stored(json.dumps({"name": "scan", "data": base64.b64encode(photo()).decode()}), "a.json")
    assert stored.text == "name: scan\ndata: [encoded data]" and "base64" in stored.warnings[0]


@pytest.mark.parametrize("text", ['{"a": 1, // why\n}', "// mine\n{}", "[" * 5000])
def test_broken_json_is_kept_as_text_with_a_warning(text):
    stored = Stored(text, "a.json")
    assert stored.mime == "text/plain" and "is not valid JSON" in stored.warnings[0]


def test_tags_that_never_close_cost_only_the_layout():
    stored = Stored("<html>" + "<div>" * 2000 + "Still here", "old.html")
    assert stored.text == "Still here" and "nested too deeply" in stored.warnings[0]


def test_each_message_of_a_mailbox_is_read():
    messages = (office.mail(f"Body {number}", attachments={"a.txt": b"%d" % number}) for number in range(3))
    stored = Stored(b"\n".join(message.as_bytes(unixfrom=True) for message in messages), "in.mbox")
    assert stored.text.endswith("Body 0")
    assert stored.embedded[1:3] == ["in.mbox/message 2.eml", "in.mbox/message 3.eml"]
    assert stored.files[3].passages[0].text.endswith("Body 2")


def test_a_page_that_word_saved_as_one_file():
    data = "MIME-Version: 1.0\nContent-Type: text/html\nContent-Transfer-Encoding: quoted-printable\n\n<p>a =3D b</p>"
    assert Stored(data, "page.doc").text == "a = b"
