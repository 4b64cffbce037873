"""The one lock."""

import threading

# Guards every node and storage. It is held while kernels run, since each of those uses all the cores.
LOCK = threading.RLock()
