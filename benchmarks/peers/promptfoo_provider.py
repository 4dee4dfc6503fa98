from agent import run


def call_api(prompt, options, context):
    return {"output": run(prompt)}
