"""The operating system's limit on open files."""

import contextlib
import sys

# Under `spawn` the supervisor holds up to four for each agent; a hub holds three for each neighbour.
DESCRIPTORS_PER_AGENT = 4
PLENTY = 1 << 20


def most_descriptors() -> int:
    if sys.platform == "win32":
        return PLENTY
    import resource

    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    return PLENTY if hard == resource.RLIM_INFINITY else hard


def raise_descriptor_limit() -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wanted in (PLENTY, 65_536, 10_240):  # macOS refuses the first two.
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(wanted, most_descriptors())), hard))
                return
