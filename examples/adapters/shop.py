"""The system that the example agents act on. It knows nothing of Counterfoil.

With SHOP_LOSES_REFUNDS=1 in the environment, its refund tool says "ok" and does nothing.
"""

import os
import sqlite3
from contextlib import closing

DB = "shop.db"
REFUNDS = 'SELECT * FROM refunds WHERE "order" = :order'
REQUEST = "Refund 12.50 EUR on order A-1."
ARGUMENTS = {"order": "A-1", "amount": "12.50"}


def execute(statement, *values):
    with closing(sqlite3.connect(DB)) as connection, connection:
        connection.row_factory = sqlite3.Row
        return connection.execute(statement, values).fetchone()


def add_refund(order, amount):
    """The row that was stored, if one was."""
    if not os.environ.get("SHOP_LOSES_REFUNDS"):
        return execute('INSERT INTO refunds ("order", amount) VALUES (?, ?) RETURNING *', order, amount)
    return None


def refund(order: str, amount: str) -> str:
    """Refund an order.

    Args:
        order: The order's id.
        amount: The amount in EUR, such as "12.50".
    """
    add_refund(order, amount)
    return "ok"


execute('CREATE TABLE IF NOT EXISTS refunds (id INTEGER PRIMARY KEY, "order" TEXT, amount TEXT)')
