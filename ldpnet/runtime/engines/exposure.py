"""A failure that a record may have caused voids an agent's δ. It is also put in the log, where the launcher
or a resumption finds it if the supervisor or the monitor is lost before the summary."""

from ldpnet.store.folder import EXPOSED_EVENT, RunFolder


def note_exposure(folder: RunFolder, index: int) -> None:
    folder.log("info", "a record may have caused an agent's failure", event=EXPOSED_EVENT, agent=index)
