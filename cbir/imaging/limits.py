"""The largest picture that is decoded."""

MAX_PIXELS = 500_000_000  # higher admits larger panoramas, but lets one file take more memory


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        limit = MAX_PIXELS // 1_000_000
        raise ValueError(f"{width}x{height} pixels is over the limit of {limit} megapixels")
