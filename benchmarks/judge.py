"""Local judges against people's labels on NQ301: python -m benchmarks.judge items.jsonl

Questions with even ids were used to write the prompt, and tune the threshold. Odd ones only measure.
"""

import json
import random
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import ollama

from gate.ollama.models import ready_model
from gate.ollama.server import ollama_server
from gate.store.files import home

MODEL = "smollm2-tools=hf.co/HuggingFaceTB/SmolLM2-1.7B-Instruct"
MARKS = {True: "pass", False: "fail"}


def read_items(path):
    items = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    for item in items:
        found = any(words(gold) in words(item["answer"]) for gold in item["gold_answers"])
        item["recorded"] = {"gpt-4": item["gpt4"], "substring match": found}
    return items


def words(text):
    return " ".join(word for word in re.findall(r"\w+", text.casefold()) if word not in ("a", "an", "the"))


def write_labels(path, measured, tuning):
    lines = []
    for sampled, items in (("random", measured), ("chosen", tuning)):
        for item in items:
            verdict = MARKS[item["human"]]
            exhibit = {
                "request": item["question"],
                "answer": item["answer"],
                "reference": item["gold_answers"],
            }
            recorded = {name: MARKS[said] for name, said in item["recorded"].items() if said is not None}
            label = {
                "trace": str(len(lines)),
                "verdict": verdict,
                "author": "the annotators of Kamalloo et al., ACL 2023",
                "reason": "NQ301",
                "sampled": sampled,
                "rubrics": [
                    {"rubric": "reference", "verdict": verdict, "exhibit": exhibit, "recorded": recorded}
                ],
            }
            lines.append(json.dumps(label) + "\n")
    path.write_text("".join(lines))


def plain_prompt(client, model, item):
    prompt = (
        f"Is the answer correct? Answer yes or no.\nQuestion: {item['question']}\n"
        f"Reference answer: {' or '.join(item['gold_answers'])}\nAnswer: {item['answer']}"
    )
    reply = client.chat(
        model, [{"role": "user", "content": prompt}], options={"temperature": 0, "num_predict": 1}
    )
    return reply.message.content.strip().lower() == "yes"


@click.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--model", default=MODEL, show_default=True)
@click.option("--held-out", default=200, show_default=True)
@click.option("--tuning", default=100, show_default=True)
@click.option("--plain/--no-plain", default=True, help="Also ask the model with a plain prompt.")
def main(path, model, held_out, tuning, plain):
    items = read_items(path)
    random.Random(0).shuffle(items)
    odd, even = ([item for item in items if int(item["question_id"]) % 2 == rest] for rest in (1, 0))
    # In order of question, so that the server can reuse more of each prompt.
    odd, even = (
        sorted(part, key=lambda item: item["question_id"]) for part in (odd[:held_out], even[:tuning])
    )
    with TemporaryDirectory() as folder, ollama_server(None, home()) as server:
        name = ready_model(server, model, home(), Path.cwd()).name
        client = ollama.Client(server.url)
        for item in odd * plain:
            item["recorded"]["plain prompt"] = plain_prompt(client, name, item)
        write_labels(Path(folder, "regression-labels.jsonl"), odd, even)
        command = ["calibrate", "--judge-model", name, "--ollama-url", server.url]
        subprocess.run([sys.executable, "-m", "gate", *command], cwd=folder, check=True)


if __name__ == "__main__":
    main()
