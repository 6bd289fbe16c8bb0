"""The shipped credential rules, on secrets as people leave them and on code that has none."""

import base64
import json
import random
import textwrap

import pytest

from tests.support.scanning import KEY, RULES, parsed
from vyre.engines import RuleSet
from vyre.engines.rules import base64_runs

# The secrets are put together here, so that no scanner takes this file for a leak.
RANDOM = "q8Zr3LmX0vTb7NcW5yHd2KfJ9sGa4PeU6iOw1RxE"
TOKENS = {
    KEY: "aws-access-key",
    "ghp_" + RANDOM[:36]: "github-token",
    "glpat-" + RANDOM[:20]: "gitlab-token",
    "AIza" + RANDOM[:35]: "google-api-key",
    "xoxb-" + RANDOM: "slack-token",
    "sk_live_" + RANDOM[:24]: "stripe-key",
    "npm_" + RANDOM[:36]: "registry-token",
    "sk-ant-" + RANDOM: "model-api-key",
    f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}": "json-web-token",
}
ASSIGNED = [
    "DB_PASSWORD=Tr0ub4dor$3x",
    "export DB_PASSWORD='Tr0ub4dor$3x'",
    "MYSQL_PWD=Xk9(2pq.L",
    "SMTP_PASS=correcthorse",
    "password: hunter22",
    "password: Tr@ub#dor",
    "db.password = s3cr3t!pw",
    'password = "supersecret"',
    'secret = "correct-horse-battery-staple"',
    'secret = "CorrectHorseBatteryStaple"',
    f'token = "/ab/{RANDOM}"',
    'password = "%sQp0Lm29Vb7!"',
    'password = "<Qp0Lm29Vb7!"',
    'passphrase: "correct-horse-battery-staple"',
    '{"password": "P@ssw0rd!"}',
    "'password' => '$ecret-42',",
    'password := "hunter22"',
    "Server=db;User Id=sa;Password=Tr0ub4dor;",
    "mysql --password=Tr0ub4dor",
    f"aws_secret_access_key = {RANDOM}",
    f"API_KEY={RANDOM}",
    f"x-api-key: {RANDOM}",
    f"SECRET_KEY = 'a#b({RANDOM}'",
    f"https://host/path?token={RANDOM}&page=2",
]
HARMLESS = [
    "DB_PASSWORD=${DB_PASSWORD}",
    "DB_PASSWORD=$PASSWORD",
    "DB_PASSWORD=changeme",
    "DB_PASSWORD=\nDB_HOST=database1",
    "PASSWORD=settings.DB_PASSWORD",
    "password: {{vault_password}}",
    "password: <password>",
    "password = getpass()",
    'password = os.environ["PASSWORD"]',
    "password = self.password2",
    "connect(password=new_password1)",
    "password: Optional[str] = None",
    "password: string;",
    'if password == "hunter22":',
    'password = "your_password_here"',
    '"password": "Passwort"',
    'PASSWORD = "auth.password_field"',
    'TOKEN = "X-Session-Access-Token"',
    "token = tokenizer.next_token(source)",
    "private_key = /etc/ssl/private/server1.key",
    "Authorization: Bearer YOUR_ACCESS_TOKEN",
    "postgres://user:${PASSWORD}@host",
    f"task_live_{RANDOM}",
    f"MKV{KEY}",
]


@pytest.fixture(scope="module")
def rules():
    return RuleSet.load(RULES)


def found(rules, text):
    return [
        (each.id, text[m.start : m.end]) for each in rules.scan(text.encode()) for m in each.matches
    ]


def test_ordinary_assignments_are_found_once_each(rules, reference):
    text = "\n".join(ASSIGNED)
    (verdict,) = rules.scan(text.encode())
    lines = [ASSIGNED[text.count("\n", 0, match.start)] for match in verdict.matches]
    assert (verdict.id, lines) == ("assigned-secret", ASSIGNED)


def test_a_quoted_secret_may_stand_on_the_next_line(rules, reference):
    assert len(found(rules, f'password:\n  "{RANDOM}"')) == 1


def test_code_and_placeholders_are_not(rules, reference):
    assert found(rules, "\n".join(HARMLESS)) == []


@pytest.mark.parametrize(
    "before", ["", "é", "_", r"a\n", r"\t", "%3D", "%253d", r"\u003d", "\x1b[1;31m", r"\033[0m"]
)
def test_a_token_is_found_after_an_escape(rules, reference, before):
    text = "".join(f"{before}{token} \n" for token in TOKENS).encode()
    matches = {text[m.start : m.end].decode(): v.id for v in rules.scan(text) for m in v.matches}
    assert matches == TOKENS


def wrapped(encoded, width, newline):
    return newline.join(textwrap.wrap(encoded, width))


LAYOUTS = {
    "alone": lambda encoded: encoded,
    "yaml": lambda encoded: f"data:\n  config: {encoded}\n  other: a\n",
    "after a path": lambda encoded: f"https://host/a/{encoded}",
    "after an escape": lambda encoded: rf'"a\n{encoded}"',
    "wrapped": lambda encoded: wrapped(encoded, 76, "\r\n") + "\r\n",
    "indented": lambda encoded: "a: |\n  " + wrapped(encoded, 64, "\n  ") + "\nb: c\n",
    "commented": lambda encoded: wrapped(encoded, 76, "\n") + " # a comment\n",
    "json": lambda encoded: json.dumps({"a": wrapped(encoded, 60, "\n")}),
}


@pytest.mark.slow_for("0", "1")
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("alignment", range(3))
def test_secrets_are_found_in_base64(rules, reference, layout, alignment):
    secrets = {**TOKENS, ASSIGNED[0]: "assigned-secret", "a://b:Tr0ub4@c": "password-in-url"}
    plain = "#" * (3 + alignment) + "\n" + "\n".join(secrets) + f"\n{KEY[:-7]}EXAMPLE"
    matches = found(rules, layout(base64.b64encode(plain.encode()).decode()))
    assert sorted(id for id, _ in matches) == sorted(secrets.values())


@pytest.mark.parametrize("alignment", range(3))
def test_a_finding_in_base64_is_the_characters_that_encode_it(rules, reference, alignment):
    encoded = base64.b64encode(f"{' ' * alignment}{KEY}".encode()).decode()
    first, stop = 8 * alignment // 6, -(-8 * (alignment + len(KEY)) // 6)
    text = f"{KEY}\nid: {encoded}\nnext: {KEY}"
    assert [match for _, match in found(rules, text)] == [KEY, encoded[first:stop], KEY]


def test_base64_may_follow_a_line_that_only_looks_like_it(rules, reference):
    encoded = base64.b64encode(KEY.encode()).decode()
    assert len(found(rules, f"{'61' * 30}QUFB\n{encoded}\n")) == 1


@pytest.mark.parametrize("newline", ["\n", "\r\n", r"\n"])
@pytest.mark.parametrize("indent", range(30, 33))
def test_tokens_on_consecutive_lines_of_unpadded_base64_stay_apart(
    rules, reference, newline, indent
):
    long = ["ghp_" + (2 * RANDOM)[k : indent + 14 + k] for k in range(3)]
    secrets = [f"{KEY:>{indent + 18}}", *long, f"{'npm_' + RANDOM[:36]:>{indent + 18}}", long[0]]
    lines = [base64.b64encode(each.encode()).decode().rstrip("=") for each in secrets]
    matches = [match for _, match in found(rules, newline.join(lines))]
    assert len(matches) == len(lines)
    assert all(any(line.endswith(match) for line in lines) for match in matches)


def test_a_wrapped_secret_is_one_finding_and_is_allowed_as_a_whole(rules, reference):
    long = base64.encodebytes(f"ghp_{3 * RANDOM} ".encode()).decode()
    ((_, match),) = found(rules, long)
    assert match.count("\n") == 2
    assert not found(rules, base64.encodebytes(f"token={2 * RANDOM}example".encode()).decode())


def test_a_secret_that_crosses_blocks_is_found_once(rules, reference, monkeypatch):
    monkeypatch.setattr(base64_runs, "BLOCK", 130)
    monkeypatch.setattr(base64_runs, "OVERLAP", 80)
    text = base64.encodebytes(f"{KEY}, ".encode() * 9).decode()
    assert len(found(rules, text)) == 9


def test_runs_of_base64_end_with_their_files(scan, file):
    encoded = base64.b64encode(f"{' ' * 30}{KEY}{' ' * 30}".encode())
    for name, contents in {"a": encoded[:52], "b": encoded[52:], "c": encoded}.items():
        file(f"t/{name}", contents)
    assert scan("--rules", RULES, "-c", "t").out == "t/c:1\n"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.encodebytes])
def test_a_replaced_private_key_in_base64_is_reported(scan, file, encode):
    def key(seed):
        body = base64.encodebytes(bytes(4000) + random.Random(seed).randbytes(99))
        return encode(b"-----BEGIN PRIVATE KEY-----\n%b-----END PRIVATE KEY-----\n" % body)

    file("a", key(1))
    known = file("known", scan("--rules", RULES, "--json", "a").out)
    assert [each["rule"] for each in parsed(known.read_text())] == ["private-key"]
    for seed, status in ((1, 0), (2, 1)):
        file("a", b"# moved\n" + key(seed))
        assert scan("--rules", RULES, "--baseline", "known", "a").status == status
