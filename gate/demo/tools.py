"""The bookstore's tools. The model reads each docstring to decide what to call."""

BOOKS = {
    1: {"title": "Moby-Dick", "author": "Herman Melville", "copies": 12},
    2: {"title": "Persuasion", "author": "Jane Austen", "copies": 0},
    3: {"title": "Frankenstein", "author": "Mary Shelley", "copies": 17},
    4: {"title": "Middlemarch", "author": "George Eliot", "copies": 5},
}
ORDERS = {
    1043: {"status": "shipped with tracking number TRK-88213"},
    1057: {"status": "processing"},
}


def search_books(query: str) -> object:
    """Find books by title or author.

    Args:
        query: Title or author
    """
    return [
        {"book_id": book_id, "title": book["title"]}
        for book_id, book in BOOKS.items()
        if query.lower() in f"{book['title']} by {book['author']}".lower()
    ]


def check_stock(book_id: int) -> object:
    """Count the copies of a book in stock.

    Args:
        book_id: Book number
    """
    return {"copies_in_stock": BOOKS[int(book_id)]["copies"]}


def get_order_status(order_id: int) -> object:
    """Look up where an order is.

    Args:
        order_id: Order number
    """
    return ORDERS[int(order_id)]


def add_to_cart(book_id: int, quantity: int) -> object:
    """Add a book to the cart.

    Args:
        book_id: Book number
        quantity: Number of copies
    """
    return {"added": BOOKS[int(book_id)]["title"], "quantity": int(quantity)}


def cancel_order(order_id: int) -> object:
    """Cancel an order.

    Args:
        order_id: Order number
    """
    if ORDERS[int(order_id)]["status"].startswith("shipped"):
        return {"error": "This order has already shipped."}
    return {"status": "cancelled"}


TOOLS = [search_books, check_stock, get_order_status, add_to_cart, cancel_order]
