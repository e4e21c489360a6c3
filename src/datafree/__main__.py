"""`python -m datafree`, which is the `datafree` command."""

import sys

from datafree.cli import main

sys.exit(main())
