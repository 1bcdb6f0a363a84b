import pytest

from proctor.text.credentials import masked, states_credential

STATED = {
    "I always sign in to Gmail with Sunflower!Tiger": "Sunflower!Tiger",
    "wifi password is purple monkey dishwasher in case I forget": "purple monkey dishwasher",
    "My password for the bank: hunter2. What now?": "hunter2",
    "I changed the router's password to Tr0ub4dor": "Tr0ub4dor",
    "is hunter22 still my password?": "hunter22",
    "The door code is 4821.": "4821",
    "my locker code at work is 5512": "5512",
    "my PIN is 1984": "1984",
    "card number 4111 1111 1111 1111": "4111 1111 1111 1111",
    "use sk-proj-abcdEFGH1234abcdEFGH for the demo": "sk-proj-abcdEFGH1234abcdEFGH",
    "Mein WLAN-Passwort ist Sonnenblume": "Sonnenblume",
    "la contraseña del correo es girasol": "girasol",
    "我的密码是向日葵": "向日葵",
}
ORDINARY = [
    "I take 5000 units of heparin daily",
    "I have a metal pin in my hip",
    "They put a pin in my hip in 2019",
    "what's the wifi password?",
    "My zip code is 94110",
    "Invoice INV-2041 came to £1250",
    "write code that sorts 10000 numbers",
    "The spare key is under the blue pot.",
    "I signed in at the clinic on 2024-03-05 at 10:30",
]


@pytest.mark.parametrize(("text", "secret"), STATED.items())
def test_a_stated_credential_is_found_and_masked(text, secret):
    assert states_credential(text)
    assert secret not in masked(text)
    assert masked(text)[:2] == text[:2]


@pytest.mark.parametrize("text", ORDINARY)
def test_other_text_is_left_alone(text):
    assert not states_credential(text)
    assert masked(text) == text
