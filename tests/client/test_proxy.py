"""Which proxy the environment names for a server."""

import os

import pytest

from fedphm_client.proxy import proxy_for


@pytest.mark.parametrize(
    ("exempt", "address", "direct"),
    [
        ("", "phm.example.com:9092", False),
        ("*", "phm.example.com:9092", True),
        ("localhost, .Example.com", "phm.example.com:9092", True),
        ("*.example.com", "phm.example.com:9092", True),
        ("ample.com", "phm.example.com:9092", False),
        ("example.com:9092", "phm.example.com:9092", True),
        ("example.com:443", "phm.example.com:9092", False),
        ("[::1]", "phm.example.com:9092", False),
        ("[::1]", "[::1]:9092", True),
        ("::1,fd00::/8", "[fd00::7]:9092", True),
        ("10.0.0.0/8", "10.1.2.3:9092", True),
        ("10.0.0.0/8,,", "192.0.2.1:9092", False),
    ],
)
def test_no_proxy_takes_hosts_domains_and_networks(monkeypatch, exempt, address, direct):
    monkeypatch.setattr(os, "environ", {"HTTPS_PROXY": "proxy:3128", "NO_PROXY": exempt})
    proxy = proxy_for(address)
    assert (proxy and str(proxy.url)) == (None if direct else "http://proxy:3128")
