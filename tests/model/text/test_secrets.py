"""What the mask replaces, and the ordinary text that it leaves alone."""

import base64
import hashlib
import json
import time
from urllib.parse import quote

import pytest

from pactive_core import InvalidValue
from pactive_core.model.text.mask import Mask
from pactive_core.model.text.secrets import secrets_in
from support.secrets import GITHUB_KEY, PASSWORD, TOKEN, parts_in

COMMIT = hashlib.sha1(b"a").hexdigest()
UUID = "3f2b8c1e-9d4a-4e7b-a1c6-5f0e2d7b9a31"
BASE64 = base64.b64encode(
    b"".join(hashlib.sha256(bytes([n])).digest() for n in range(256))
).decode()
LINES = [BASE64[start : start + 64] for start in range(0, 256, 64)]
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))


@pytest.fixture
def stored(p):
    """A text as it is stored, by a process with these variables."""

    def store(text, **variables):
        p.add_secrets(variables)
        return p.tasks.schedule(text, "1h").prompt

    return store


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GITHUB_PAT", TOKEN),
        ("DB_PASS", "sunshine"),
        ("DB_PASS", "hunter2"),
        ("DB_PASS", "/ab9$Kx!"),
        ("PGPASSWORD", PASSWORD),
        ("PASSWORD_PROD", "correct horse battery"),
        ("SECRET_KEY_BASE", COMMIT),
        ("STRIPE_KEY_2", UUID),
        ("AWS_SECRET_ACCESS_KEY", "/" + BASE64[:39]),
        ("DB_PASSWORD", "/k9X/mQ2vLp8Zr4TnW7"),
        ("AWS_SECRET_ACCESS_KEY", "/wJal/" + BASE64[:34]),
        ("AWS_SECRET_ACCESS_KEY", "/wjal/" + BASE64[:34]),
        ("DB_PASSWORD_RO", "correct-horse-battery"),
        ("DB_PASSWORD_USER", "sunshine"),
        ("ENCRYPTION_KEY", "correct-horse-battery"),
        ("SECRET_KEY_BASE", "correct-horse-battery"),
        ("DOOR_KEY", "8302749165"),
        ("VAULT_SECRET_ID", UUID),
        ("PASSWORD_HASH", "$2b$12$" + TOKEN),
        ("SECRET_HOOK", "https://ci.example/open-sesame"),
        ("SMTPPASS", "g7Kp!2vQz@9Lm4Xw8Rt"),
        ("MAIL_LOGIN", "g7Kp!2vQz@9Lm4Xw8Rt"),
        ("PING", f"https://ping.example/{UUID}"),
        ("TOPIC", "https://ntfy.example/my-own-topic-8472"),
        ("WEATHER", TOKEN),
        ("DATADOG", hashlib.md5(b"a").hexdigest()),
        ("APPRISE_URLS", "tgram://123456789:BOT_TOKEN/CHAT_ID"),
    ],
)
def test_a_variable_is_a_secret_by_its_name_or_by_its_look(stored, name, value):
    assert stored(f"<{value}>", **{name: value}) == f"<[{name}]>"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SECRET_STORE", "production"),
        ("KEY_REGION", "us-east-1"),
        ("SORT_KEY", "created_at"),
        ("MAX_TOKENS", "1000000"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("TOKEN_BUDGET", "1000000000"),
        ("GIT_CONFIG_KEY_0", "http.extraHeader"),
        ("USE_TOKEN", "true"),
        ("SSH_KEY", "id_ed25519"),
        ("GITHUB_TOKEN", "/secrets/github_token_20260101"),
        ("AUTH_DOMAIN", "acme.us.auth0.com"),
        ("DB_HOST", "prod.c9akciq32xyz.us-east-1.rds.amazonaws.com"),
        ("IMAGE", "acme/app:3f2b8c1e9d4a"),
        ("BACKUPS", "s3://acme-backups2026/nightly"),
        ("REPO_URL", f"https://git.example/acme/app/commit/{COMMIT}"),
        ("SSH_KEY", "/home/ann/.ssh/id_ed25519"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/keys/app-3f2b8c1e9d4a.json"),
        ("PWD", "/tmp/tmp.hN4dK8sQ1z"),
        ("BASE", COMMIT),
        ("TENANT", UUID),
        ("INVOCATION_ID", UUID.replace("-", "")),
        ("LLM", "claude-sonnet-4-5-20250929"),
        ("HANDLER", "AbstractSingletonProxyFactory"),
        ("DASHBOARD", "https://build-server-number-12.example/dashboards"),
        ("TOKEN_URL", "https://login.example/oauth2/token"),
    ],
)
def test_an_ordinary_variable_masks_nothing(stored, name, value):
    assert stored(f"<{value}>", **{name: value}) == f"<{value}>"


@pytest.mark.parametrize(
    ("url", "secret"),
    [
        ("https://ci.example/hook/{}", "urlsecret0987654321"),
        ("https://ci.example/send?to=ann&t={}", TOKEN),
        ("postgres://me:{}@db/app", "long-password"),
        ("postgres://me:{}@db/app", "Xk2/9fLq8Z"),
        ("postgres://me:{}@db/app", "12#k<9@fLq8Z"),
        ("https://ci.example/hook/{}", "qwhzkxmvbnrtplgd"),
        ("https://{}@git.example/app", COMMIT),
        ("https://api.example?token={}", TOKEN),
        ("https://api.example?t={}", TOKEN),
        ("https://api.example/send?key={}", UUID),
        ("mailto://example.com?user=me&pass={}", "Tr0ub4dor9"),
        ("host=db user=app password={} port=5432", "sunshine"),
        ("Server=db;Password={};User Id=sa", "Tr0ub4dor-x9"),
        ("pover://ann@{}", TOKEN),
        ("tgram://123456789:{}/-1001234567890", TOKEN),
        ("dingtalk://SEC8f3k2j9d0s@{}", TOKEN),
        ("ntfy://a,wecombot://{}", UUID),
    ],
)
def test_the_secret_part_of_a_url_is_masked_whatever_its_name(stored, url, secret):
    text = f"{secret} is refused for -1001234567890"

    assert stored(text, HOOK=url.format(secret)) == "[HOOK] is refused for -1001234567890"


@pytest.mark.parametrize(
    "spell", [json.dumps, lambda s: json.dumps(s, ensure_ascii=False), repr, quote]
)
def test_a_secret_is_masked_as_programs_quote_it(stored, spell):
    assert stored(spell(PASSWORD), DB_PASS=PASSWORD).strip("'\"") == "[DB_PASS]"


def test_one_url_of_several_is_masked(stored):
    assert (
        stored("bad: ntfy://topic", APPRISE_URLS="feishu://a, ntfy://topic")
        == "bad: [APPRISE_URLS]"
    )


def test_one_line_of_a_key_of_several_is_masked(stored):
    assert stored(f"bad: {LINES[1]}", SIGNING_KEY="\n".join(LINES)) == "bad: [SIGNING_KEY]"


def test_secrets_that_overlap_leave_no_part(stored):
    assert stored(TOKEN, A_TOKEN=TOKEN[:14], B_TOKEN=TOKEN[8:]) == "[A_TOKEN]"


@pytest.mark.parametrize(
    "form",
    [
        "sk-" + "ant-api03-{}",
        "sk-" + "proj-{}",
        "\\nsk-" + "{}",
        "密钥sk-" + "{}",
        "github_" + "pat_{}",
        "glpat" + "-{}",
        "xox" + "b-1234567890-{}",
        "sk_" + "live_{}",
        "AI" + "za{}0123456789ab",
        "123456789:" + "AA{}0123456789",
        "ey" + "JhbGciOiJIUzI1NiJ9.ey" + "JzdWIiOiIxIn0.{}",
        "https://me:{}@git.example/app",
        "redis://:p@{}@cache:6379",
        "https://hooks.slack" + ".com/services/T01/B02/{}",
        "Authorization: Bearer {}",
        "AWS_SECRET_ACCESS_KEY={}",
        "aws_secret_access_key = {}",
        "//registry.example/:_authToken={}",
        "DB_PASSWORD=Xk29fLq8Zp3m!Vt7R#a&{}",
        "Server=db;Password={};",
        "password: {}",
        "DB_PASSWORD=//{}",
        "Authorization: {}",
        "{{'Authorization': 'Bearer {}'}}",
        "postgres://app:Xk2/{}@db/app",
        "TOKEN_URL=https://api.example?token={}",
        "slack://T1JJ3T3L2/A1BRTD4JD/{}",
        '{{"refreshToken": "{}"}}',
        "https://api.example/v1?access_token={}",
    ],
)
def test_a_well_known_shape_is_masked_with_no_variable(stored, form):
    once = stored(f"It said {form.format(TOKEN)} and stopped")

    assert not parts_in(once, TOKEN)
    assert once.startswith("It said ")
    assert once.endswith(" and stopped")
    assert stored(once) == once


@pytest.mark.parametrize("key", ["AK" + "IA" + "Q7ZX2M4KD9WB3TLP", GITHUB_KEY])
def test_a_key_is_replaced_whole(stored, key):
    assert stored(f"({key})") == "([key])"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\\n"])
@pytest.mark.parametrize("end", [[END], []], ids=["whole", "cut off"])
def test_a_private_key_is_masked(stored, line_end, end):
    key = line_end.join([BEGIN, *LINES, *end])

    assert stored(f"Found {key}, sadly") == "Found [private key], sadly"


@pytest.mark.parametrize(
    "text",
    [
        f"Reverted {COMMIT} and {COMMIT[:7]}; image sha256:{hashlib.sha256().hexdigest()}",
        f"See task-{UUID}, disk-{COMMIT} and /var/folders/zz/{UUID}/T/a_b.txt",
        f'const icon = "data:image/png;base64,{BASE64}";\nkey = b64decode("{BASE64[:44]}")',
        "SECRET_STORE=production API_KEY=$API_KEY TOKEN=your-token-goes-here",
        'TOKEN=os.environ["TOKEN"]; PASSWORD=read_password_v2_from(file)',
        "Authorization: Bearer $TOKEN, or Authorization: Bearer YOUR_ACCESS_TOKEN",
        "https://me:${PW}@host/ git@host:a/b ssh://git@host:22/a http://localhost:3000/@ann",
        f'if line == "{BEGIN}": skip()',
        "pip install sk-learn-contrib-lightning; npm_config_registry; hf_hub_download",
        "token = get_token(request); f(api_key=settings.API_KEY, token=oauth2AccessToken)",
        "SECRET_KEY=settings.oauth2_signing_key\ntoken = getOAuth2Token(x)\nkey: Optional[str]",
        "def sign(private_key: ed25519.Ed25519PrivateKey, token: Optional[str]): ...",
        f"The tests pass: {COMMIT}. cache_key={COMMIT} in containerd://{COMMIT}",
        "PRIVATE_KEY=~/.ssh/id_ed25519 GITHUB_TOKEN=/run/secrets/github_token_20260101",
    ],
    ids=range(14),
)
def test_ordinary_text_is_left_alone(p, text):
    task = p.tasks.schedule(text, "1h")

    assert task.prompt == text
    assert not any("secret" in warning for warning in task.warnings)


@pytest.mark.slow
@pytest.mark.parametrize(
    "unit",
    [
        *("a", "eyJ", "-eyJaaaaaaaa.", "sk-", "://a:", "://:@", f"{BEGIN}{LINES[0]}-", "SG.a"),
        *("TOKEN=", " token='", " key=a://", "slack://"),
    ],
)
def test_hostile_text_is_masked_in_linear_time(unit):
    mask = Mask(secrets_in({"A_TOKEN": "a" * 30 + "b"}))
    text = "0" * 16 + unit * (512 * 1024 // len(unit))
    started = time.process_time()

    mask(text)

    assert time.process_time() - started < 3  # Quadratic time would be minutes.


@pytest.mark.parametrize(
    ("url", "text"),
    [
        ("ssh://deploy01@git.example/app.git", "/home/deploy01"),
        ("postgres://app@db/analytics2026", "analytics2026"),
        ("sqlite:///var/lib/app/inventory2.db", "/var/lib/app/inventory2.db"),
        ("s3://acme-backups2026/nightly", "acme-backups2026"),
        (f"https://git.example/app/archive/{COMMIT}", COMMIT),
        (f"https://login.example/{UUID}/v2", UUID),
    ],
)
def test_the_ordinary_words_of_a_url_stay_in_texts_and_commands(p, url, text):
    p.add_secrets({"PLACE": url})

    assert p.tasks.schedule(text, "1h", check=["ls", text], confirm=True).prompt == text


def test_the_token_in_a_token_url_is_masked(stored):
    assert stored(TOKEN, TOKEN_URL=f"https://api.example?token={TOKEN}") == "[TOKEN_URL]"


@pytest.mark.parametrize("variables", [{"A_TOKEN": None}, {"A_TOKEN": b"sunshine"}, {1: "a"}])
def test_variables_that_are_not_strings_are_refused(p, variables):
    with pytest.raises(InvalidValue, match="strings"):
        p.add_secrets(variables)
