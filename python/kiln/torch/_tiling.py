"""How logits are cut up. There is always a part, though it may be empty.

The ranks of a group must take the same steps, so what they pass as `width` is the same too.
"""

_TILE_ELEMENTS = 2**27  # 512 MiB of f32.
_CHUNK_ELEMENTS = 5 * 2**27
_CHUNK_STEP = 1024
# Of the hidden state. Its gradient's product then has two tiles of 128 x 256 for each SM.
_FILLING_ELEMENTS = 2**23
# A tile of columns adds to the whole of its rows' gradient, so tall and narrow ones are slow.
_BLOCK_ROWS = 8192

# Whole tiles of the products.
_ROW_STEP = 128
_COLUMN_STEP = 256
# cuBLAS is several times slower where a row's length is not a multiple of 16 bytes.
_ALIGNED_COLUMNS = 16


def round_up(size: int, step: int) -> int:
    return -(-size // step) * step


def size(part: slice) -> int:
    return int(part.stop - part.start)


def _split(whole: slice, step: int, most: int) -> list[slice]:
    """Nearly equal parts that are multiples of `step`, of at most `most` if a step fits that."""
    count = max(-(-size(whole) // max(most // step * step, step)), 1)
    length = round_up(max(-(-size(whole) // count), 1), step)
    starts = range(whole.start, max(whole.stop, whole.start + 1), length)
    return [slice(start, min(start + length, whole.stop)) for start in starts]


def row_tiles(rows: int, width: int, hidden_size: int) -> list[slice]:
    """They may be twice the usual size, while they take no more than a weight of 16 bits does."""
    usual = _TILE_ELEMENTS // max(width, 1)
    return _split(slice(0, rows), _ROW_STEP, min(max(hidden_size // 2, usual), 2 * usual))


def chunks(rows: int, width: int, frozen_size: int | None = None) -> list[slice]:
    """Whose whole rows are held in 16 bits. Fewer do for a frozen head of this hidden size."""
    most = _CHUNK_ELEMENTS // max(width, 1) // _CHUNK_STEP * _CHUNK_STEP
    if frozen_size is not None:
        most = min(most, _FILLING_ELEMENTS // max(frozen_size, 1))
    return _split(slice(0, rows), _ROW_STEP, max(most, _CHUNK_STEP))


def blocks(rows: slice) -> list[slice]:
    """That are projected again, a tile of columns at a time."""
    return _split(rows, _ROW_STEP, _BLOCK_ROWS)


def columns(width: int, rows: int) -> list[slice]:
    """Tiles of so many `rows`, or of any width for 0. An odd end is a tile of its own."""
    aligned = width - width % _ALIGNED_COLUMNS
    tiles = _split(slice(0, aligned), _COLUMN_STEP, _TILE_ELEMENTS // rows if rows else 2 * width)
    if aligned == width:
        return tiles
    return [*(tiles if aligned else []), slice(aligned, width)]
