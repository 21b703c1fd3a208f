"""The gateway's limits."""

MAX_CONNECTIONS = 2_000
MAX_HEADERS = 100
MAX_LINE_BYTES = 16 * 2**10  # of the URL, or of one header
MAX_HEADER_BYTES = 32 * 2**10  # of all headers

TRANSFER_SECONDS = 30  # for a client to send a body, and again to take the reply
IDLE_SECONDS = 75  # a proxy must be the one to close an idle connection; most do at 60 s

MAX_OBJECTS = 500_000  # in one body: each takes a hundred times its least size in JSON
MAX_COLUMNS = 100_000
SMALL_BYTES = 32 * 2**10  # a request or reply up to this size is never refused for want of room
MAX_HELD_BYTES = 64 * 2**20  # of all requests and replies in flight
