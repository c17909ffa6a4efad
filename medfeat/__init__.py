"""From endomicroscopy video and DICOM CT to features and a patient-wise evaluation."""

import lazy_loader

# Names load on first use, from the stub beside this file, so that the command line starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
