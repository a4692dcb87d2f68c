import os

from hypothesis import settings

from ldpnet.threads import ONE_BLAS_THREAD

os.environ.update(ONE_BLAS_THREAD)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
