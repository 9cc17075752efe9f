"""One 8-bit scene saved in every lossless way that users' programs save it."""

import imagecodecs
import numpy as np
import tifffile
from PIL import Image


def _tiff(levels, **options):
    return ".tif", lambda path, scene: tifffile.imwrite(path, levels(scene), **options)


def _pillow(suffix, image, **options):
    return suffix, lambda path, scene: image(scene).save(path, **options)


def _words(scene):
    return scene.astype(np.uint16)


def _rgb(scene):
    return np.dstack([scene] * 3)


def _backwards_palette(scene):
    image = Image.fromarray(255 - scene)
    image.putpalette(np.repeat(np.arange(256)[::-1], 3).tolist())
    return image


def turned(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


ENCODINGS = {
    "png": _pillow(".png", Image.fromarray),
    "png-16": _pillow(".png", lambda s: Image.fromarray(_words(s) * 257)),
    "png-rgba": _pillow(".png", lambda s: Image.fromarray(s).convert("RGBA")),
    "png-palette": _pillow(".png", _backwards_palette),
    "png-turned": _pillow(".png", lambda s: Image.fromarray(np.rot90(s)), exif=turned(6)),
    "bmp": _pillow(".bmp", Image.fromarray),
    "bmp-rgb": _pillow(".bmp", lambda s: Image.fromarray(_rgb(s))),
    "bmp-palette": _pillow(".bmp", _backwards_palette),
    "jpeg-lossless": (".jpg", lambda path, s: path.write_bytes(imagecodecs.jpeg8_encode(s, lossless=True))),
    "tiff": _tiff(lambda s: s),
    "tiff-12-shifted": _tiff(lambda s: _words(s) << 4),
    "tiff-12-stretched": _tiff(lambda s: np.rint(s * (4095 / 255)).astype(np.uint16)),
    "tiff-16-shifted": _tiff(lambda s: _words(s) << 8),
    "tiff-16-stretched": _tiff(lambda s: _words(s) * 257, byteorder=">"),
    "tiff-signed": _tiff(lambda s: (s.astype(np.int32) * 257 - 32768).astype(np.int16)),
    "tiff-32": _tiff(lambda s: s.astype(np.uint32) * 0x01010101),
    "tiff-float": _tiff(lambda s: s / np.float32(255)),
    "tiff-float-255": _tiff(lambda s: s.astype(np.float64)),
    "tiff-float-rgb": _tiff(lambda s: _rgb(s) / np.float32(255), photometric="rgb"),
    "tiff-white-is-zero": _tiff(lambda s: 255 - s, photometric="miniswhite"),
    "tiff-white-is-zero-16": _tiff(lambda s: _words(255 - s) * 257, photometric="miniswhite"),
    "tiff-palette": _pillow(".tif", _backwards_palette),
    "tiff-cmyk": _pillow(".tif", lambda s: Image.fromarray(s).convert("CMYK")),
    "tiff-rgb-16": _tiff(lambda s: _words(_rgb(s)) * 257, photometric="rgb"),
    "tiff-planar": _tiff(lambda s: np.stack([s] * 3), photometric="rgb", planarconfig="separate"),
    "tiff-tiled": _tiff(lambda s: s, tile=(32, 48), compression="lzw"),
    "tiff-big": _tiff(lambda s: s, bigtiff=True, compression="zlib", predictor=True),
    "tiff-turned": _tiff(lambda s: np.rot90(s), extratags=[(274, "H", 1, 6)]),
}


def saved_as(encoding, scene, folder):
    suffix, write = ENCODINGS[encoding]
    path = folder / (encoding + suffix)
    write(path, scene)
    return path
