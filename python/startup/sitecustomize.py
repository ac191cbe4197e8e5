"""Python runs this as it starts under `lanewise run`. It then gives way to any `sitecustomize` that it hides."""

import contextlib
import importlib
import os
import sys

here = os.path.dirname(__file__)
sys.path[:] = [folder for folder in sys.path if folder != here]
if sys.hexversion >= 0x030A0000:
    sys.path.append(os.path.dirname(here))
    importlib.import_module("lanewise_python.capture.hooks").install()
    sys.path.pop()

this = sys.modules.pop(__name__)
with contextlib.suppress(ModuleNotFoundError):
    importlib.import_module(__name__)
sys.modules.setdefault(__name__, this)
