"""Recognising videos and pictures from their first bytes."""

import re

SIGNATURE_BYTES = 600

# Keys are the names of FFmpeg's demuxers. None of them opens another file or an address.
_VIDEOS = {
    "mov": rb"....ftyp(?!hei|mif1|avif)|[\0-\x1f]...(?:moov|mdat|wide|free|skip|pnot)|....mdat.*\0",
    "avi": rb"RIFF....AVI ",
    "matroska": rb"\x1a\x45\xdf\xa3",
    "gif": rb"GIF8[79]a",
    "asf": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",
    "mpeg": rb"\0{2,64}\x01\xba",
    "mpegvideo": rb"\0{2,64}\x01\xb3",
    # Three packets of 188 or 192 bytes. Text has no zero or 0xff bytes.
    "mpegts": rb"(?:.{4})?(?:G.{187}(?:.{4})?){2}G(?=.*[\0\xff])",
    "hevc": rb"\0{2,3}\x01[\x40\x46]\x01",
    "h264": rb"\0{2,3}\x01[\x06\x09\x27\x47\x67]",
}
_PICTURES = {
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "JPEG": rb"\xff\xd8\xff",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "WEBP": rb"RIFF....WEBP",
    "PPM": rb"P[56]\s+[#\d]",
}
_ANY_VIDEO, _ANY_PICTURE = (
    re.compile(b"|".join(b"(?P<%b>%b)" % (n.encode(), s) for n, s in signs.items()), re.DOTALL)
    for signs in (_VIDEOS, _PICTURES)
)


def video_format(head: bytes) -> str | None:
    """The name of FFmpeg's demuxer for a file that starts with these bytes."""
    return _match(_ANY_VIDEO, head)


def picture_format(head: bytes) -> str | None:
    """Pillow's name for the format of a file that starts with these bytes."""
    return _match(_ANY_PICTURE, head)


def _match(signs: re.Pattern[bytes], head: bytes) -> str | None:
    if head[128:132] == b"DICM":  # The 128 bytes before it may pass for any format.
        return None
    found = signs.match(head)
    return found.lastgroup if found else None
