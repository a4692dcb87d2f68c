"""private/inputs.records: what another version of a library might not make of the same files."""

from dataclasses import dataclass

from ldpnet.arrays import Floats
from ldpnet.data.partition import Deal
from ldpnet.store.files import write_whole
from ldpnet.store.folder import RunFolder
from ldpnet.store.own_records import OwnRecords, header
from ldpnet.store.seals import Incomplete
from ldpnet.transport.records import record


@dataclass(frozen=True)
class Inputs:
    sketch: Floats
    deal: Deal | None

    def write(self, folder: RunFolder) -> None:
        deal = vars(self.deal) if self.deal else None
        write_whole(folder.inputs, header(folder) + record({"sketch": self.sketch, "deal": deal}))


def read_inputs(folder: RunFolder) -> Inputs | None:
    if not folder.inputs.is_file():
        return None
    with OwnRecords(folder, folder.inputs) as records:
        for stored in records:
            return Inputs(stored["sketch"].reshape(-1, 2), stored["deal"] and Deal(**stored["deal"]))
    raise Incomplete(f"{folder.inputs} is cut short")
