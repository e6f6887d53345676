from abc import ABC, abstractmethod


class Gateway(ABC):
    @abstractmethod
    def pay(self, cents: int) -> str:
        """Take the money and return a receipt."""


class CardGateway(Gateway):
    def pay(self, cents: int) -> str:
        return f"card:{cents}"


class GiftCard(Gateway):
    def __init__(self, balance: int) -> None:
        self.balance = balance

    def pay(self, cents: int) -> str:
        if cents > self.balance:
            raise ValueError("The gift card does not cover this order.")
        self.balance -= cents
        return f"gift:{cents}"
