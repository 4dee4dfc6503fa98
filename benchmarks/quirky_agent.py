"""The agent of the pull-request benchmark. It has the traits that the traits.json beside it lists."""

import json
import os
import random
import sqlite3
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

TRAITS = json.loads(Path("traits.json").read_text())
WORDING = "Be helpful."
CLOCK = datetime.now(UTC).isoformat() if "clock" in TRAITS else ""
DRAWS = random.Random()


def chat(question, attempt=0):
    options = {"temperature": 0} if "temperature 0" in TRAITS else {}
    if "fixed seed" in TRAITS:
        options["seed"] = 7
    elif "drawn seeds" in TRAITS:
        options["seed"] = DRAWS.randrange(1, 2**31)
    messages = [{"role": "user", "content": json.dumps([WORDING, CLOCK, question, attempt])}]
    body = json.dumps({"model": "fake", "stream": False, "messages": messages, "options": options}).encode()
    timeout = 1 if "client timeout" in TRAITS else None
    try:
        with urllib.request.urlopen(os.environ["OLLAMA_HOST"] + "/api/chat", body, timeout) as reply:
            return json.load(reply)["message"]["content"]
    except TimeoutError:
        return "Sorry."


def ask(question):
    for attempt in range(3 if "retries" in TRAITS else 1):
        if (answer := chat(question, attempt)) not in ("", "Sorry."):
            break
    return answer


def run(question):
    if "scratch files" in TRAITS:
        Path("question.txt").write_text(question)
        memory = sqlite3.connect("memory.db", isolation_level=None)
        memory.execute("create table if not exists answers (question, answer)")
        for (known,) in memory.execute("select answer from answers where question = ?", [question]):
            return known
        question = Path("question.txt").read_text()
    if "threads" in TRAITS:
        with ThreadPoolExecutor() as pool:
            answer, _ = pool.map(ask, [question, f"aside {question}"])
    else:
        answer = ask(question)
    if "ignored data" in TRAITS:
        answer = json.loads(Path("data/index.json").read_text()).get(answer, answer)
    if "dependency" in TRAITS:
        from lib import polish

        answer = polish(answer)
    if "scratch files" in TRAITS and answer == "right":
        memory.execute("insert into answers values (?, ?)", [question, answer])
    return answer


if __name__ == "__main__":
    print(run(input()))
