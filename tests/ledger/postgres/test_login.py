"""Which failed logins are worth waiting for, and the passfile's line for a URL."""

import pytest

from pactive_core import LedgerUnreachable

pytestmark = pytest.mark.slow

AT = 'connection failed: connection to server at "db" (127.0.0.1), port 5433 failed: '


@pytest.mark.parametrize(
    ("reason", "passes"),
    [
        ("FATAL:  Passwort-Authentifizierung für Benutzer »me« fehlgeschlagen", False),
        ("FATAL:  la base de données « work » n'existe pas", False),
        ('ВАЖНО:  пользователь "me" не прошёл проверку подлинности (по паролю)', False),
        ('FATAL:  invalid value for parameter "statement_timeout": "x"', False),
        ("FATAL:  das Datenbanksystem startet", True),
        ("FATAL:  sorry, too many clients already", True),
        ('FATAL:  too many connections for role "me"', True),
        ("received invalid response to SSL negotiation: H", True),
    ],
)
def test_a_refusal_is_told_from_an_outage_in_any_language(reason, passes):
    from pactive_core.ledger.postgres.faults import at_login

    assert isinstance(at_login("URL", AT + reason, timed_out=False), LedgerUnreachable) == passes


@pytest.mark.parametrize(
    ("url", "line"),
    [
        ("postgresql://me@Db.example.com/work", "Db.example.com:*:work:me"),
        ("postgresql://a%3Ab@[::1]:5433/work", r"\:\:1:5433:work:a\:b"),
        ("host=one,two port=1,2 dbname=work", "*:*:work:*"),
    ],
)
def test_the_passfiles_line_fits_the_url(url, line):
    from pactive_core.ledger.postgres.address import Address

    assert Address(url, is_stored=True).passfile_line() == f"{line}:PASSWORD"
