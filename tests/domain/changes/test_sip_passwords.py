from random import Random

import pytest

from domain.changes.sip_passwords import is_guessable

OWNER = {"number": "2003", "sip_username": "desk2003", "name": "Park Jiwon"}


@pytest.mark.parametrize(
    "password",
    [
        *("2003", "x7#kQ2p", "20032003", "desk2003desk2003", "Park-Jiwon-2003", "sip_2003_pass"),
        *("123456789012", "0000000000", "48201937", "abcd1234efgh", "1q2w3e4r5t", "qwerty!@#123"),
        *("P@ssw0rd2027!", "Sunshine2024!", "football", "xk7xk7xk7xk7", "AdminSecret99"),
    ],
)
def test_guessable_password_is_detected(password):
    assert is_guessable(password, OWNER)


@pytest.mark.parametrize(
    "password", ["x7#kQ2pV", "482517390", "tangerine-otter", "2003-vT7qLm2x", "correct horse"]
)
def test_random_password_or_passphrase_is_accepted(password):
    assert not is_guessable(password, OWNER)


def test_generated_passwords_are_accepted():
    random = Random(0)

    assert not any(is_guessable(random.randbytes(12).hex(), OWNER) for _ in range(5000))
