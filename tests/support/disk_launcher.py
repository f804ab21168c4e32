"""Runs daews on a disk where no commit or sync returns for as long as a file exists.

To freeze a real file system takes privileges.
"""

import os
import sys
import time
from pathlib import Path

import sqlalchemy as sa

from daews.cli.main import app

if __name__ == "__main__":
    switch, fsync = Path(sys.argv.pop(1)), os.fsync

    def hang(*_: object) -> None:
        while switch.exists():
            time.sleep(0.05)

    sa.event.listen(sa.Engine, "commit", hang)
    os.fsync = lambda descriptor: hang() or fsync(descriptor)
    app()
