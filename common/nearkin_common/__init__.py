"""What both services use: the server, model folders and the table reader."""

import sys

from nearkin.errors import Unsupported

if sys.platform == "win32":
    raise Unsupported(
        "training, serving and reading files need Linux or macOS; on Windows run them in WSL or "
        "from the container image",
        reason="UNSUPPORTED_SYSTEM",
    )

from nearkin_common.machine import follow_cpu_quota

follow_cpu_quota()
