"""Reading the members of a zip file within bounds. Nothing is written to disk.

`zipfile` lists the members, but we unpack them: before Python 3.14 it lacks Zstandard.
"""

import io
import struct
import zlib
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from counterfoil.schema import limits
from counterfoil.schema.errors import malformed, too_large

_ZIP_ZSTANDARD = 93
_ENCRYPTED = 1
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # the mark, then the lengths of the name and the extra field
_MARK = b"PK\x03\x04"


def first_name(head: bytes) -> bytes | None:
    """The name of the first member, if these bytes start a zip file. It survives the loss of the file's end."""
    if len(head) < _LOCAL_HEADER.size or not head.startswith(_MARK):
        return None
    return head[_LOCAL_HEADER.size :][: _LOCAL_HEADER.unpack_from(head)[1]]


class Archive:
    """Raises `Rejected` if the list of members is damaged. Of two members with one name, the later stands."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._size = stream.seek(0, io.SEEK_END)
        self._spent = 0
        try:
            with ZipFile(stream) as listing:
                self.members = {member.filename: member for member in listing.infolist()}
        except (BadZipFile, NotImplementedError, ValueError, OverflowError, OSError, struct.error):
            raise malformed("the zip file's list of members is missing or damaged; it may have been cut off") from None

    def read(self, name: str) -> bytes:
        member = self.members[name]
        # Members may overlap, so packed bytes are counted too.
        size = max(member.file_size, member.compress_size)
        if size > limits.DOCUMENT_BYTES:
            raise too_large(f"it takes {size:,} bytes; a member may have {limits.DOCUMENT_BYTES:,}")
        self._spent += size
        if self._spent > limits.UNPACKED_BYTES:
            raise too_large(f"the members up to this one unpack to more than {limits.UNPACKED_BYTES:,} bytes")
        if member.flag_bits & _ENCRYPTED:
            raise malformed("it is encrypted")
        # One byte more than it declares is enough to show that the declaration is false.
        data = _unpack(self._packed(member), member.compress_type, member.file_size + 1)
        if len(data) != member.file_size or zlib.crc32(data) != member.CRC:
            raise malformed("it does not unpack to its declared size and checksum")
        if data.count(b",") > limits.DOCUMENT_COMMAS:
            raise too_large(f"it has more than {limits.DOCUMENT_COMMAS:,} values")
        return data

    def _packed(self, member: ZipInfo) -> bytes:
        if 0 <= member.header_offset <= self._size - _LOCAL_HEADER.size:
            self._stream.seek(member.header_offset)
            mark, name_length, extra_length = _LOCAL_HEADER.unpack(self._stream.read(_LOCAL_HEADER.size))
            if mark == _MARK and self._stream.read(name_length).decode("utf-8", "replace") == member.orig_filename:
                self._stream.seek(extra_length, io.SEEK_CUR)
                return self._stream.read(member.compress_size)
        raise malformed("it is not where the zip file's list says")


def _unpack(packed: bytes, method: int, most: int) -> bytes:
    import zstandard

    try:
        if method == ZIP_STORED:
            return packed
        if method == ZIP_DEFLATED:
            return zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, most)
        if method == _ZIP_ZSTANDARD:  # a large member has several frames
            return zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True).read(most)
    except (zlib.error, zstandard.ZstdError):
        raise malformed("its compressed data is damaged") from None
    raise malformed(f"it is packed with zip method {method}, not with Deflate or Zstandard")
