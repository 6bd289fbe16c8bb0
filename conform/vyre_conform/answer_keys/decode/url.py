"""urllib's unquote_to_bytes."""

from urllib.parse import unquote_to_bytes

from vyre_conform.cases.witnesses import soup
from vyre_conform.reference import Lanes


def reference(data: Lanes) -> object:
    return unquote_to_bytes(data.tobytes())


def valid(data: Lanes) -> list[Lanes]:
    return [soup(data, b"% % %2 %25 %00 %fF %c3 0 9 / : @ a F f G g ` + text".split())]
