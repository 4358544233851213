"""Imported once, by the process from which workers are forked, so that they are born with warm kernels.

That process has no threads and runs none of a stranger's code, which is what makes forking it safe.
"""

import gc
import logging

from scopescore import work
from scopescore_server.execution import child, jobs, live_jobs  # noqa: F401

logging.getLogger("scopescore").addHandler(logging.NullHandler())
with work.limit(1):
    jobs.warm_up(plugins=())
# Otherwise each worker's garbage collector would touch, and so copy, all that they could share.
gc.freeze()
