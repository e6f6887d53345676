from shop.orders import checkout
from shop.payments import GiftCard


def test_checkout_takes_the_money_from_the_gift_card():
    card = GiftCard(2000)
    assert checkout({"sencha": 2}, card).receipt == "gift:1300"
    assert card.balance == 700
