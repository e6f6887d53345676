from abc import ABC, abstractmethod


class Pay(ABC):
    @abstractmethod
    def charge(self, amount): ...


class Card(Pay):
    def charge(self, amount):
        return f"card {amount}"


class Battery:
    def charge(self, amount):
        return "UNRELATED BATTERY"
