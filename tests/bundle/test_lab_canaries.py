"""The lab's canary recording, and the search that the lab relies on to find a leak."""

import base64
import gzip
import json
from urllib.parse import quote

import pytest

from fixtures.faults.canaries import canary, credentials_in, leaks
from tests.support.bundles import RECORDINGS, unpack
from tests.support.pki import issue

SPELLINGS = [
    *(lambda secret, pad=pad: base64.b64encode(pad + secret + b"rest") for pad in (b"", b"a", b"ab")),
    lambda secret: json.dumps(json.dumps(secret.decode())).encode(),
    lambda secret: quote(secret, safe="").encode(),
    lambda secret: secret.hex().encode(),
]


@pytest.mark.parametrize("spell", SPELLINGS)
def test_the_search_finds_a_canary_and_a_key_however_it_is_spelt(tmp_path, spell):
    pair, path = issue("ca"), tmp_path / "bundle.gz"
    keys = list(credentials_in(pair.key_pem))
    for content, is_leak in (canary('a"/b').encode(), True), (pair.key_pem, True), (b"nothing", False):
        path.write_bytes(gzip.compress(spell(content)))
        assert bool(leaks(path, keys)) is is_leak


def test_the_recording_holds_the_planted_objects_and_none_of_their_secrets():
    files = unpack(RECORDINGS / "canaries.tar.gz")
    [log] = [data for name, data in files.items() if name.endswith("/canary.log")]

    assert b"password=<redacted>" in log
    assert b"--token=<redacted>" in files["objects/host/direct/deployments.apps.json"]
    assert b'"canary"' in files["objects/host/direct/secrets.json"]
    assert leaks(RECORDINGS / "canaries.tar.gz") == []
