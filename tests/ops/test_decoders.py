"""The decoders, on real encodings and on damaged ones."""

import base64
import json
import ssl
from email.message import EmailMessage
from urllib.parse import quote_from_bytes

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vyre
from tests.conftest import SMALL_BINDING, open_backend
from tests.support.arrays import random_array
from tests.support.oracles import agrees, as_bytes, batch, damaged
from tests.support.sweeps import examples
from vyre import ops

decode = ops.decode
ENCODED = {
    "decode.base64": st.binary(max_size=200).map(base64.encodebytes),
    "decode.hex": st.binary(max_size=100).map(lambda data: data.hex(" ", 3).encode()),
    "decode.url": st.binary(max_size=100).map(lambda data: quote_from_bytes(data).encode()),
    "decode.unicode": st.text(max_size=40).map(
        lambda text: (ascii(text) + json.dumps(text)).encode()
    ),
}


def test_pem_and_mime(backend):
    content = random_array(np.uint8, 30_001).tobytes()
    pem = ssl.DER_cert_to_PEM_cert(content).encode()
    assert decode.base64(pem.split(b"-----")[2]) == content
    message = EmailMessage()
    message.set_content(content, "application", "octet-stream")
    body = message.as_bytes(policy=message.policy.clone(linesep="\r\n")).partition(b"\r\n\r\n")[2]
    assert decode.base64(body) == content
    assert decode.base64(base64.urlsafe_b64encode(content).rstrip(b"=")) == content


@pytest.mark.parametrize(
    ("op", "text", "offset", "words"),
    [
        (decode.base64, b"QQ==Qg==", 4, "padding"),
        (decode.base64, b"QQ===", 4, "padding"),
        (decode.base64, b"QUJD=", 4, "padding"),
        (decode.base64, b"Q=", 1, "padding"),
        (decode.base64, b"QQ= \n", 2, "half"),
        (decode.base64, b"QUJDR\n", 4, "lone"),
        (decode.base64, b"QU\0D*", 2, "no digit"),
        (decode.hex, b"ab c\n", 3, "partner"),
        (decode.hex, b"0x41", 1, "no hexadecimal"),
        (decode.hex, b"41=", 2, "no hexadecimal"),
    ],
)
def test_an_error_has_the_first_bad_offset(backend, op, text, offset, words):
    with pytest.raises(vyre.DataError, match=words) as caught:
        op(text)
    assert (caught.value.offset, caught.value.record) == (offset, None)


def test_escapes(backend):
    assert decode.unicode(rb"\u0041\ud83d\ude00") == bytes.fromhex("41 f0 9f 98 80")
    assert (
        decode.unicode(rb"\\x41\\\x41\n\udc00\U00110000\u12")
        == rb"\\x41\\A\n" + 2 * b"\xef\xbf\xbd" + rb"\u12"
    )
    assert decode.url(b"%%41+%4") == b"%A+%4"


@pytest.mark.slow
def test_a_batch_names_its_bad_record_or_masks_it(backend):
    data, offsets = batch([b"QQ==", b"", b"QU*D", b"Qg", b"Q"])
    with pytest.raises(vyre.DataError, match="offset 2 of record 2") as caught:
        decode.base64(data, offsets=offsets)
    assert (caught.value.record, caught.value.offset) == (2, 2)
    decoded, starts, valid = decode.base64(data, offsets=offsets.astype(np.int32), errors="mask")
    assert (decoded, starts.tolist()) == (b"AB", [0, 1, 1, 1, 2, 2])
    assert valid.tolist() == [True, True, False, True, False]
    assert decode.hex(b"4x", errors="mask") == (b"", False)


def test_no_escape_crosses_from_one_record_to_the_next(backend):
    agrees("decode.url", *batch([b"%4", b"1%", b"41"], margin=b"%"))
    agrees("decode.unicode", *batch([rb"\ud83d", rb"\ude00", b"\\" * 201, rb"\x41"], margin=b"\\"))


@pytest.mark.slow_for("decode.unicode", "decode.hex")
@pytest.mark.parametrize("id", ENCODED)
@pytest.mark.parametrize("kind", ["reference", "lavapipe"])
@examples(60)
@given(data=st.data())
def test_damaged_input_gives_the_references_result_or_its_error(id, kind, data):
    records = data.draw(st.lists(damaged(ENCODED[id]), min_size=1, max_size=4))
    with vyre.use(open_backend(kind)):
        agrees(id, as_bytes(records[0]))
        agrees(id, *batch(records), errors=data.draw(st.sampled_from(["raise", "mask"])))


@pytest.mark.parametrize(
    "text",
    [
        b"Q" + b" " * 2 * SMALL_BINDING + tail
        for tail in (b"UJD", b"", b"Q==", b"Q=" + b" " * SMALL_BINDING + b"=Q")
    ]
    + [b" " * k + b"QUJD" * (SMALL_BINDING // 2) + b"*"[:k] for k in range(4)]
    + [b" " * (SMALL_BINDING - 3) + b"QQ=="],
    ids=range(9),
)
def test_base64_carries_its_bits_and_its_faults_across_windows(windowed, text):
    agrees("decode.base64", as_bytes(text))
    agrees("decode.base64", *batch([b"QQ", text, b"Qg"]))
    agrees("decode.base64", *batch([b"QQ", text, b"Qg"]), errors="mask")


@pytest.mark.parametrize("shift", [0, 1, 5, 11])
def test_escapes_across_windows_of_an_array(windowed, shift):
    text = b"." * shift + b"\\" * (SMALL_BINDING + 2) + rb"\ud83d\ude00" * 7000
    assert (
        bytes(decode.unicode(vyre.asarray(text)))
        == text[: SMALL_BINDING + 2 + shift] + "😀".encode() * 7000
    )
    assert (
        bytes(decode.url(vyre.asarray(b"." * shift + b"%41" * 50_000)))
        == b"." * shift + b"A" * 50_000
    )
