"""`snakemake --logger datafree`. Snakemake finds its plugins by the package's name."""

import sys
from logging import LogRecord

from snakemake_interface_logger_plugins.base import LogHandlerBase

from datafree.runs.terminal import Progress


class LogHandler(LogHandlerBase):
    """The handler that passes each of Snakemake's log records to a `Progress` display."""

    writes_to_stream = True
    writes_to_file = False
    has_filter = True
    has_formatter = True
    needs_rulegraph = False

    def __post_init__(self) -> None:
        self.progress = Progress(sys.stderr, self.common_settings.dryrun)

    def emit(self, record: LogRecord) -> None:
        try:
            self.progress.note(record)
        except Exception:
            self.handleError(record)

    def close(self) -> None:
        self.progress.close()
        super().close()
