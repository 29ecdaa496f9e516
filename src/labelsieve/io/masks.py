"""Masks in any form as arrays of whole numbers, and back again with some pixels changed."""

import hashlib
import io
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from PIL.PngImagePlugin import PngInfo

from labelsieve._utils.errors import InputError
from labelsieve._utils.paths import as_path
from labelsieve.io.limits import MAX_PIXELS

COLOUR = 2**24  # a pixel that is not grey has this value plus its 0xRRGGBB
_FORMATS = ("PNG", "BMP", "GIF", "TIFF", "JPEG", "WEBP", "PPM")
_EXACT: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 100},
    "WEBP": {"lossless": True},
    "GIF": {"optimize": False},
}
# A chunk with a digest of the pixels. Its capital last letter tells editors of pixels to drop it.
_CHUNK, _DIGEST = b"lsID", slice(41, 57)


def opened(cell: Any) -> Image.Image | np.ndarray:
    """From a path, a file's bytes, a PIL image, an array or lists of rows."""
    cell = cell.get("bytes") or cell.get("path") if isinstance(cell, Mapping) else cell
    try:
        if isinstance(cell, str | os.PathLike):
            cell = as_path(cell).read_bytes()
        if isinstance(cell, bytes | bytearray):
            cell = Image.open(io.BytesIO(cell), formats=_FORMATS)
        if isinstance(cell, Image.Image):
            if not 0 < cell.width * cell.height <= MAX_PIXELS:
                raise ValueError(f"it has {cell.width * cell.height:,} pixels")
            upright = ImageOps.exif_transpose(cell)  # as its image is shown
            upright.format = cell.format
            return upright
        array = np.asarray(cell)
        if array.dtype == object and array.ndim:
            array = np.array([np.asarray(line) for line in array])
        array = array[0] if array.ndim == 3 and len(array) == 1 else array
        array = array[..., 0] if array.shape[2:] == (1,) else array
        if array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)) or not array.size:
            raise ValueError(f"its shape is {array.shape}, not height × width")
        return array
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders raise many types on damaged files
        why = "it is no image" if isinstance(error, Image.UnidentifiedImageError) else error
        raise InputError(f"The mask cannot be read: {why}.") from error


def values_of(mask: Image.Image | np.ndarray, by_colour: bool = False) -> np.ndarray:
    """A palette's pixels are their positions in it, unless they are read `by_colour`."""
    if isinstance(mask, Image.Image) and mask.mode != "P":
        mask = mask.convert({"1": "L", "LA": "RGBA", "CMYK": "RGB"}.get(mask.mode, mask.mode))
    elif isinstance(mask, Image.Image) and by_colour:
        mask = mask.convert("RGBA")
    array = np.asarray(mask)
    if array.dtype.kind not in "biuf" or (array.dtype.kind == "f" and (array % 1 != 0).any()):
        raise InputError("The mask holds other things than whole numbers. Give each pixel a class.")
    if array.ndim == 2:
        negative = array.dtype.kind in "if" and array.min() < 0  # as torch marks pixels to ignore
        return np.where(array < 0, 255, array.astype(np.int32)) if negative else array.astype("i4")
    red, green, blue, *alpha = np.moveaxis(array.astype(np.int32), 2, 0)
    values = np.where((red == green) & (red == blue), red, COLOUR | red << 16 | green << 8 | blue)
    return values * (alpha[0] > 0) if alpha else values


def packed(values: np.ndarray) -> bytes:
    """A PNG that depends on the values alone."""
    highest, info = values.max(), PngInfo()
    pixels = (
        _channels(values) if highest >= COLOUR else values.astype("u2" if highest > 255 else "u1")
    )
    info.add(_CHUNK, hashlib.sha256(f"{pixels.shape}".encode() + pixels.tobytes()).digest()[:16])
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "PNG", pnginfo=info)
    return buffer.getvalue()


def digest_of(cell: Any) -> bytes:
    """Of the pixels, if `packed` made the cell; else empty."""
    return cell[_DIGEST] if type(cell) is bytes and cell[37:41] == _CHUNK else b""


def repainted(cell: Any, where: np.ndarray, values: np.ndarray, by_colour: bool) -> Any:
    """The cell with these `values` at `where`, in its own form. For a path, the file's bytes."""
    mask = opened(cell)
    pixels = np.array(mask)
    if isinstance(mask, np.ndarray):
        pixels = pixels.astype(np.promote_types(pixels.dtype, np.min_scalar_type(values.max())))
        if values.max() >= COLOUR or pixels.ndim == 3:
            pixels = _channels(values_of(mask)) if pixels.ndim == 2 else np.array(mask)
            pixels[where, :3], pixels[where, 3:] = _channels(values), 255
        else:
            pixels[where] = values
        return pixels
    new = _repainted_image(mask, where, values, by_colour)
    if isinstance(cell, Image.Image):
        return new
    kept = ("transparency", "dpi", "icc_profile", "compression")
    options = {key: mask.info[key] for key in kept if key in mask.info and new.mode == mask.mode}
    new.save(buffer := io.BytesIO(), mask.format, **options, **_EXACT.get(mask.format or "", {}))
    content = buffer.getvalue()
    return {**cell, "bytes": content} if isinstance(cell, Mapping) else content


def _repainted_image(
    mask: Image.Image, where: np.ndarray, values: np.ndarray, by_colour: bool
) -> Image.Image:
    """Mode and palette stay, unless they have no room for a new class."""
    old, highest = values_of(mask, by_colour), values.max()
    if mask.mode == "P":
        colours = np.array(mask.getpalette() or [], np.uint8).reshape(-1, 3)
        if by_colour:
            known = values_of(colours[None])[0].tolist()
            known += sorted({*np.unique(values).tolist()} - {*known})
            places = np.argsort(known, kind="stable")
            colours = _channels(np.array(known))
            values = places[np.searchsorted(known, values, sorter=places)]
        pixels = np.array(mask)
        pixels[where] = values
        greys = _channels(np.arange(len(colours), int(values.max()) + 1))
        (new := Image.fromarray(pixels)).putpalette(np.vstack([colours, greys]).tobytes())
        return new
    if highest >= COLOUR and mask.mode not in ("RGB", "RGBA"):
        mask = mask.convert("RGBA" if mask.mode == "LA" else "RGB")
    elif mask.mode == "1" and (values % 255).any():
        mask = mask.convert("L")
    pixels = np.array(mask)
    if pixels.ndim == 2:
        pixels = pixels.astype("u2") if highest > 255 and pixels.itemsize == 1 else pixels
        pixels[where] = values
    else:
        opaque = np.full((len(values), 1), 255, np.uint8)
        new_pixels = np.hstack([_channels(values), opaque])
        new_pixels = new_pixels[:, 2:] if mask.mode == "LA" else new_pixels
        if (blank := pixels[old == 0]).size:  # which may be transparent
            new_pixels[values == 0, : pixels.shape[2]] = blank[0]
        pixels[where] = new_pixels[:, : pixels.shape[2]]
    return Image.fromarray(pixels)


def _channels(values: np.ndarray) -> np.ndarray:
    colours = np.where(values >= COLOUR, values, values * 0x010101)
    return np.stack([colours >> 16, colours >> 8, colours], axis=-1).astype(np.uint8)
