import pytest

from autograder.errors import UserError
from autograder.web.address import Address


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("0.0.0.0", ""),
        ("", ""),
        ("0.0.0.0", "http://marking.example"),
        ("0.0.0.0", "http://localhost"),
        ("127.0.0.1", "http://marking.example"),
        ("127.0.0.1", "https://marking.example:port"),
        ("127.0.0.1", "marking.example"),
    ],
)
def test_any_address_but_loopback_needs_tls_or_a_proxy(host, url):
    with pytest.raises(UserError, match="--url"):
        Address(host, 8765, url)


def test_loopback_answers_at_the_end_of_a_tunnel_and_under_no_other_name():
    address = Address(port=8765)
    assert address.allows_host("localhost:9000") and address.allows_host("[::1]:8765")
    assert not any(map(address.allows_host, ["", "[", "127.0.0.1.example", "marking.example"]))
    assert address.allows_origin("http://localhost:9000", "localhost:9000")
    assert not address.allows_origin("http://localhost:9001", "localhost:9000")


def test_behind_a_proxy_only_its_origin_may_write():
    address = Address(port=8765, url="https://Marking.example:443/ml")
    assert (address.origin, address.prefix) == ("https://marking.example", "/ml/")
    assert address.allows_host("marking.example")
    assert not address.allows_origin("http://127.0.0.1:8765", "127.0.0.1:8765")
