"""An H.264 stream that stores each frame as two fields, as camcorders do. No free encoder writes one."""

import numpy as np

COLUMNS, ROWS = 4, 2  # Macroblocks of 16×16 pixels in one field.


def ue(value):
    """An Exp-Golomb code, as text of zeros and ones."""
    bits = f"{value + 1:b}"
    return "0" * (len(bits) - 1) + bits


def padded(bits):
    bits += "0" * (-len(bits) % 8)
    return int(bits, 2).to_bytes(len(bits) // 8)


def unit(kind, payload):
    return b"\0\0\0\1" + bytes([0x60 | kind]) + payload.replace(b"\0\0", b"\0\0\3")


def parameter_sets():
    # Main profile; 8-bit frame numbers; shown in stored order; two references; fields allowed.
    sequence = f"{77:08b}{0:08b}{30:08b}" + ue(0) + ue(4) + ue(2) + ue(2) + "0"
    sequence += ue(COLUMNS - 1) + ue(ROWS - 1) + "0010"
    timing = "1" + "0000" + "1" + f"{1001:032b}{20020:032b}" + "1" + "0000"
    picture = ue(0) + ue(0) + "00" + ue(0) * 3 + "000" + ue(0) * 3 + "000"
    return unit(7, padded(sequence + timing + "1")) + unit(8, padded(picture + "1"))


def field(place, bottom):
    """A field of uncompressed macroblocks, of the brightness 20 + 5 × `place`."""
    opens = place == 0 and not bottom
    header = (
        ue(0) + ue(7) + ue(0) + f"{place:08b}" + "1" + str(bottom) + (ue(0) + "00" if opens else "0") + ue(0)
    )
    pixels = np.repeat(np.uint8([20 + 5 * place, 128]), [256, 128]).tobytes()
    blocks = padded(header + ue(25)) + pixels + (padded(ue(25)) + pixels) * (COLUMNS * ROWS - 1)
    return unit(5 if opens else 1, blocks + b"\x80")


def field_coded(path, frames=20):
    """Write a raw stream of 10 frames a second."""
    fields = [field(place, bottom) for place in range(frames) for bottom in (0, 1)]
    path.write_bytes(parameter_sets() + b"".join(fields))
    return path
