"""A trainer for any PyTorch model, with Chainer's protocol. See docs/trainer.md.

The public names are listed in `__init__.pyi`. They load on first use, so that commands can read
this package's options, and answer --help, without importing torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
