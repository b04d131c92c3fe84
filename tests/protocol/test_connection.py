import ssl

import pytest

from protocol.connection import make_connection


@pytest.mark.parametrize("broker", ["broker.example", "mqtts://broker.example"])
def test_off_loopback_the_default_is_verified_tls(broker):
    connection = make_connection(broker)
    assert connection.url == "mqtts://broker.example:8883"
    assert connection.tls.verify_mode is ssl.CERT_REQUIRED
    assert connection.tls.check_hostname


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::1]"])
def test_loopback_may_be_plain(host):
    assert make_connection(f"mqtt://{host}").url == f"mqtt://{host}:1883"


def test_plaintext_off_loopback_must_be_asked_for_by_name():
    with pytest.raises(ValueError, match="--allow-plaintext"):
        make_connection("mqtt://broker.example")
    assert make_connection("mqtt://broker.example", allow_plaintext=True).tls is None


@pytest.mark.parametrize("broker", ["", "http://a", "mqtt://a:x", "mqtt://a:99999", "mqtts://a..b"])
def test_a_malformed_address_is_refused(broker):
    with pytest.raises(ValueError, match="is not like"):
        make_connection(broker)


def test_a_password_is_never_shown(tmp_path):
    with pytest.raises(ValueError, match="--password-file") as refusal:
        make_connection("mqtts://ada:hunter2@broker.example")
    (tmp_path / "password").write_text("hunter2\n")
    connection = make_connection(password_file=tmp_path / "password")
    assert connection.password == "hunter2"
    assert "hunter2" not in f"{refusal.value} {connection!r}"
