"""A failure that a record may have caused voids an agent's δ. It is put in the log at once, where every
summary and resumption finds it, whichever process is lost meanwhile."""

from ldpnet.store.folder import EXPOSED_EVENT, RunFolder


def note_exposure(folder: RunFolder, index: int) -> None:
    folder.log("info", "a record may have caused an agent's failure", event=EXPOSED_EVENT, agent=index)
