"""What gate record adds to a model call: python -m benchmarks.record"""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from http.client import HTTPConnection

import psutil

from benchmarks.speed import stand_in

TURNS = 300


def call_times(url, earlier):
    connection, times = HTTPConnection(url.removeprefix("http://")), []
    history = [{"role": ("user", "assistant")[n % 2], "content": "word " * 200} for n in range(earlier)]
    for turn in range(TURNS):
        messages = [*history, {"role": "user", "content": f"Where is order {turn}?"}]
        for _ in range(2):
            body = json.dumps({"model": "smollm2-tools", "messages": messages, "stream": False}).encode()
            started = time.perf_counter()
            connection.request("POST", "/api/chat", body)
            reply = connection.getresponse().read()
            times.append(time.perf_counter() - started)
            messages += [json.loads(reply)["message"], {"role": "tool", "content": "shipped"}]
    return times


if __name__ == "__main__":
    with stand_in() as url, tempfile.TemporaryDirectory() as work:
        command = [sys.executable, "-m", "gate", "record", "--port", "0", "--ollama-url", url]
        with psutil.Popen(command, cwd=work, stderr=subprocess.PIPE, text=True) as recorder:
            try:
                proxy = re.search(r"OLLAMA_HOST=(\S+)", recorder.stderr.readline())[1]
                for earlier in (2, 20, 200):
                    direct, before = call_times(url, earlier), sum(recorder.cpu_times()[:2])
                    through = call_times(proxy, earlier)
                    cpu = (sum(recorder.cpu_times()[:2]) - before) / len(through)
                    added = statistics.median(through) - statistics.median(direct)
                    print(f"{earlier} messages of 1 kB: +{added * 1e3:.2f} ms, {cpu * 1e3:.2f} ms of CPU")
                print(f"{recorder.memory_info().rss / 1e6:.0f} MB")
            finally:
                recorder.terminate()
