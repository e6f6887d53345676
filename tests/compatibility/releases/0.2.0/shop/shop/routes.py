from shop.orders import checkout
from shop.payments import Card


def post_order(prices):
    return checkout(Card(), prices)
