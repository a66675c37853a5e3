"""The `fedphm` command: wiring only. Its imports are lazy, so a command loads only what it uses."""

import os

# The arrays are small and the processes many, so BLAS threads only get in each other's way.
for _variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(_variable, "1")
