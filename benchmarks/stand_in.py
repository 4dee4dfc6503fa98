"""A model that takes no time: it calls one tool, then repeats the result. Prints its address."""

import asyncio
import json
import socket

from aiohttp import web

CALL = {"tool_calls": [{"function": {"name": "get_order_status", "arguments": {"order_id": 1043}}}]}
FIXED = {
    "/api/version": {"version": "0.24.0"},
    "/api/tags": {"models": [{"name": "smollm2-tools:latest", "digest": "0" * 64}]},
    "/api/show": {"capabilities": ["completion", "tools"]},
    "/api/ps": {"models": [{"name": "smollm2-tools:latest", "context_length": 4096}]},
}


async def answer(request):
    data = await request.read()
    if request.path in FIXED:
        return web.json_response(FIXED[request.path])
    last = json.loads(data)["messages"][-1]
    said = {"content": last["content"]} if last["role"] == "tool" else {"content": "", **CALL}
    counts = {"prompt_eval_count": 400, "eval_count": 20}
    return web.json_response({"message": {"role": "assistant", **said}, "done": True, **counts})


async def serve():
    listener = socket.create_server(("127.0.0.1", 0))
    server = await asyncio.get_running_loop().create_server(web.Server(answer), sock=listener)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve())
