"""Stands in for production."""

from agent import run

REQUESTS = [
    "Cancel subscription 12.",
    "Please stop my subscription 31.",
    "Please cancel my subscription 47.",
    "Cancel order 58.",
    "Please stop my order 64.",
]

for request in REQUESTS:
    print(request, "->", run(request))
