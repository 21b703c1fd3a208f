"""The limits on calls and connections. Servers enforce them; the client splits batches to fit."""

from nearkin.errors import InvalidInput

MAX_REQUEST_BYTES = 16 * 2**20
MAX_REPLY_BYTES = 4 * 2**20  # what gRPC clients accept by default
MAX_HEADER_BYTES = 16 * 2**10

MAX_CONNECTIONS = 10_000
HANDSHAKE_SECONDS = 10  # for a new connection to say something
UPLOAD_SECONDS = 30  # for a request to arrive, or a reply to be read
MAX_SLOW_UPLOADS = 32  # of those that take over half a second; one asyncio client may send so many

MAX_BUNDLE_CALLS = 256
MAX_BUNDLED_BYTES = 4 * 2**10  # of each request in a bundle

MAX_BATCH_ROWS = 100_000
MAX_K = 1_000
MAX_BATCH_EXAMPLES = 5_000
MAX_EXAMPLE_BYTES = 2**18
MAX_CLASSES = 10_000
MAX_LABEL_BYTES = 2**20  # of all classes' names together, since every reply lists them

MAX_BATCH_USERS = 10_000
MAX_BATCH_ITEMS = 10_000
MAX_BATCH_EVENTS = 5_000
MAX_N = 1_000
MAX_HISTORY = 10_000
MAX_RULE_ITEMS = 100_000
MAX_PAGE_SIZE = 10_000
MAX_QUERY_LENGTH = 1_000
MAX_ID_LENGTH = 256

BATCH_TOO_LARGE = "BATCH_TOO_LARGE"


def check_range(what: str, value: int, low: int, high: int) -> int:
    """`value`, if it lies from `low` to `high`."""
    if not low <= value <= high:
        raise InvalidInput(
            f"{what} must be from {low:,} to {high:,}, not {value:,}", reason="OUT_OF_RANGE"
        )
    return value


def check_batch(rows: int, max_rows: int) -> None:
    """Refuse an empty batch, or one over `max_rows` with the size to split it into."""
    if rows == 0:
        raise InvalidInput("the batch is empty", reason="EMPTY_BATCH")
    if rows > max_rows:
        raise InvalidInput(
            f"a batch of {rows:,} is too large; send at most {max_rows:,} of this kind at a time",
            reason=BATCH_TOO_LARGE,
            max_rows=max_rows,
        )
