PRICES = {"sencha": 650, "oolong": 820, "rooibos": 480}
BULK_QUANTITY = 10


def line_total(tea: str, quantity: int) -> int:
    """In cents. Ten or more of one tea cost a tenth less."""
    cents = PRICES[tea] * quantity
    return cents * 9 // 10 if quantity >= BULK_QUANTITY else cents


def order_total(basket: dict[str, int]) -> int:
    return sum(line_total(tea, quantity) for tea, quantity in basket.items())
