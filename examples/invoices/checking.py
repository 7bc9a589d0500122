"""Reads invoices from a table's text, and says which of them may be posted."""

import re
from decimal import Decimal

from pydantic import BaseModel

COLUMNS = ["invoice", "supplier", "order", "amount"]
MAX_INVOICES = 500
# What the company has ordered: the supplier, and the most that may be billed.
ORDERS = {
    "PO-1001": ("Alder Paper", Decimal(1500)),
    "PO-1002": ("Brücke Logistik", Decimal(8200)),
    "PO-1003": ("Cedar Cleaning", Decimal(640)),
    "PO-1004": ("Dune Software", Decimal(12000)),
}
_AMOUNT = re.compile(
    r"([0-9]{1,12}|[0-9]{1,3}(?:([,. '])[0-9]{3}){1,3})(?:(?!\2)[,.]([0-9]{1,2}))?"
)


class Invoice(BaseModel):
    invoice: str
    supplier: str
    order: str
    amount: float


def rows_in(table: str) -> list[dict[str, str]]:
    """The Workplace gives a row to a line, with ` | ` between cells, whatever the file was like."""
    lines = [[cell.strip() for cell in line.split("|")] for line in table.splitlines()]
    folded = ([cell.casefold() for cell in cells] for cells in lines)
    start, header = next(
        ((at, cells) for at, cells in enumerate(folded) if set(COLUMNS) <= set(cells)), (0, [])
    )
    if not header:
        raise ValueError("The table needs the columns Invoice, Supplier, Order and Amount.")
    if len(rows := lines[start + 1 :]) > MAX_INVOICES:
        raise ValueError(f"Send at most {MAX_INVOICES} invoices at once.")
    if long := [cells[0] for cells in rows if len(cells) > len(header)]:
        raise ValueError(f"The row '{long[0]}' has more cells than the header.")
    named = (dict(zip(header, cells, strict=False)) for cells in rows)
    return [{column: row.get(column, "") for column in COLUMNS} for row in named]


def amount_in(text: str) -> Decimal:
    """Either mark may be the decimal one, so 1,250 with no cents is refused as ambiguous."""
    found = _AMOUNT.fullmatch(text.strip("€ ").removesuffix("EUR").strip())
    if found is None:
        raise ValueError(f"'{text}' is not an amount in euros.")
    if found[2] in (",", ".") and found[1].count(found[2]) == 1 and not found[3]:
        raise ValueError(f"'{text}' can be read in two ways. Write it with its cents.")
    return Decimal(f"{re.sub('[^0-9]', '', found[1])}.{found[3] or 0}")


def checked(row: dict[str, str], earlier: list[Invoice]) -> Invoice:
    """Raises `ValueError` with the reason to hold it back."""
    number, order, amount = row["invoice"].upper(), row["order"].upper(), amount_in(row["amount"])
    if not number:
        raise ValueError("It has no number.")
    if order not in ORDERS:
        raise ValueError(f"There is no order '{order}'.")
    supplier, limit = ORDERS[order]
    if row["supplier"].casefold() != supplier.casefold():
        raise ValueError(f"{order} was placed with {supplier}.")
    if any((other.invoice, other.supplier) == (number, supplier) for other in earlier):
        raise ValueError("It is in the ledger already, or earlier in this file.")
    left = limit - sum(Decimal(str(other.amount)) for other in earlier if other.order == order)
    if amount > left:
        raise ValueError(f"Only {left:.2f} is left on {order}.")
    return Invoice(invoice=number, supplier=supplier, order=order, amount=float(amount))
