"""The proof for an agent that discloses nothing."""

from dataclasses import dataclass

from ldpnet.accounting.guarantee import Loss
from ldpnet.accounting.proof import Certificate, Facts, Proof
from ldpnet.accounting.worst_record import Account
from ldpnet.assumptions import Assumption


@dataclass(frozen=True)
class Silence(Proof):
    def needs(self, facts: Facts) -> frozenset[Assumption]:
        return frozenset({Assumption.HONEST})

    def certify(self, facts: Facts) -> Certificate:
        return NothingSent()


@dataclass(frozen=True)
class NothingSent(Certificate):
    @property
    def method(self) -> str:
        return "nothing is sent"

    def loss(self, account: Account) -> Loss:
        return Loss(0.0, 0.0)
