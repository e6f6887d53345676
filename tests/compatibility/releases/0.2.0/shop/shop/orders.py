from shop.payments import Pay


def total(currency, prices):
    return sum(prices)


def checkout(pay: Pay, prices):
    return pay.charge(total(prices))


def archive():
    return "UNRELATED ARCHIVE"
