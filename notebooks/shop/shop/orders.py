from dataclasses import dataclass

from shop.payments import Gateway
from shop.pricing import order_total


@dataclass
class Order:
    cents: int
    receipt: str


def checkout(basket: dict[str, int], gateway: Gateway) -> Order:
    cents = order_total(basket)
    return Order(cents, gateway.pay(cents))


def renew_subscriptions(baskets: list[dict[str, int]], gateway: Gateway) -> list[Order]:
    return [checkout(basket, gateway) for basket in baskets]
