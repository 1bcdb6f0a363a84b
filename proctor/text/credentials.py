"""Passwords, codes and keys that a text gives away. To speak of one, or to hold a number, is not to give one."""

import re

MASK = "[credential]"

_ALWAYS_SECRET = (
    r"\b(?:pass(?:word|phrase|code|key)s?|pwd?|(?:api|secret|private|access|ssh|licen[cs]e)[ _-](?:key|token)"
    r"|(?:seed|recovery) (?:phrase|words)|security answer|memorable (?:word|place)"
    r"|contraseña|mot de passe|senha|hasło|şifre\w*|парол\w+|mật khẩu)\b"
    r"|(?:passwort|kennwort|wachtwoord)\b|密码|密碼|パスワード|暗証番号|비밀번호|كلمة (?:السر|المرور)|पासवर्ड"
)
_SECRET_WITH_A_CODE = (
    r"\b(?:pin|cvv|cvc|otp|2fa|ssn|iban|token|wi-?fi|wlan|combination|combo|key ?safe|lockbox|clave|geheimzahl|пин"
    r"|(?:log|sign)(?:ged|ed)?[ -]?(?:in|into|on)|credentials?|social security"
    r"|(?:account|card|passport|routing) (?:number|no)"
    r"|(?<!zip )(?<!post )(?<!postal )(?<!area )(?<!error )(?<!status )(?<!exit )"
    r"(?:(?:tür|alarm|zugangs)?code|código|codice|код)"
    r"(?=\W*\d|(?: \w+){1,3} is \d| (?:is|was|for|to|ist|es|est|de|del|du|für|от)\b| ?[:=])"
    r"|(?:door|gate|alarm|safe|lock|garage|entry|access) code)\b"
)
_IS = r"\b(?:is|was|are|to|now|ist|lautet|es|est|é|è|это|là)\s+(?:now\s+)?|\s*[:=：]\s*|\s[-–—]\s|是|は|는\s|은\s"
_STATED = re.compile(
    rf"(?:{_ALWAYS_SECRET})[^.!?\n:=]{{0,40}}?(?:{_IS})+(?P<value>\S(?:(?![.,;!?]\s)[^\n，。]){{0,120}})", re.IGNORECASE
)
_NAMED = re.compile(f"{_ALWAYS_SECRET}|{_SECRET_WITH_A_CODE}")  # for lower-case text, which is several times quicker
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|[。！？]|$)", re.MULTILINE)
_NUMBER = r"(?<![\d£$€.,/:-])(?!(?<!is )(?:19|20)\d\d\b(?![ -]\d)|\d{4}-\d\d-\d\d)\d(?:[ -]?\d){3,}(?![\d%]|[.,:/]\d)"
_CODE = re.compile(rf"(?<![!-~])(?=[!-~]*\d)(?=[!-~]*[A-Za-z]{{2}})[!-~]{{6,}}(?<![.,;?)])|{_NUMBER}")
# These need no word to name them.
_PASSWORD_LIKE = re.compile(
    r"(?<!\S)(?=\S{8})[A-Za-z][A-Za-z\d]{2,}(?:[!#$%*^][A-Z\d][A-Za-z\d]+)+[!#$%*]?(?=[.,;]?(?:\s|$))"
    r"|\b(?:sk|pk|rk|gh[pousr]|xox[abp]|hf|glpat)[-_][\w-]{16,}|\bAKIA[A-Z\d]{16}\b"
)


def credentials_in(text: str) -> list[str]:
    return [text[start:end] for start, end in _spans(text)]


def states_credential(text: str) -> bool:
    return bool(_spans(text))


def masked(text: str) -> str:
    pieces, done = [], 0
    for start, end in _spans(text):
        if start >= done:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _spans(text: str) -> list[tuple[int, int]]:
    spans = [found.span() for found in _PASSWORD_LIKE.finditer(text)]
    if _NAMED.search(text.lower()):
        spans += [found.span("value") for found in _STATED.finditer(text)]
        for sentence in _SENTENCE.finditer(text):
            if _NAMED.search(sentence[0].lower()):
                spans += [found.span() for found in _CODE.finditer(text, *sentence.span())]
    return sorted(spans)
