"""What every worker needs, loaded once. Only the process that they are forked from imports this."""

import gc
import os
import threading
from importlib import import_module

from tqdm import tqdm

from datafree.support.process import dedicate_process

os.setsid()  # Ctrl-C is for the page, which then ends its workers.
dedicate_process()
tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which a stopped worker would leave.
import_module("datafree.page.work").get_ready()
gc.freeze()  # A worker's collector would otherwise write to every shared page, and so copy it.
