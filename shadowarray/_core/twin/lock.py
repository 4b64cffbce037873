"""The one lock."""

import os
import threading

# Guards every node and storage. It is held while kernels run, since each of those uses all the cores.
LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release)
