"""A loopback stand-in for GitHub's comment API: tokens, paging, limits, refusals and injected faults.

with FakeGitHub() as github:
    run_the_gate(env=github.env(tmp_path))
    assert len(github.comments) == 1
"""

import itertools
import json
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

REPOSITORY = "acme/shop"
PULL_REQUEST = 7
HEAD = "1" * 40
MAX_BODY = 65_536
LOGINS = {
    "workflow-token": "github-actions[bot]",
    "read-only-token": "github-actions[bot]",
    "app-token": "gate-app[bot]",
    "personal-token": "maintainer",
}
USER_LINKS = (
    *("avatar", "events", "followers", "following", "gists", "html", "organizations"),
    *("received_events", "repos", "starred", "subscriptions"),
)


def refusal(status, message, **more):
    body = {"message": message, "documentation_url": "https://docs.github.com/rest", "status": str(status)}
    return status, body | more, {}


FORBIDDEN = refusal(403, "Resource not accessible by integration")
NOT_FOUND = refusal(404, "Not Found")


@dataclass
class Fault:
    """Answers the next request of a method. Status 0 hangs up; `applied` does the work first."""

    method: str
    status: int
    headers: dict = field(default_factory=dict)
    body: object = field(default_factory=lambda: {"message": "Injected fault"})
    applied: bool = False


class FakeGitHub(ThreadingHTTPServer):
    def __init__(self, enterprise_server=False):
        super().__init__(("127.0.0.1", 0), Handler)
        self.rest, self.graphql = ("/api/v3", "/api/graphql") if enterprise_server else ("", "/graphql")
        self.url = f"http://127.0.0.1:{self.server_port}{self.rest}"
        self.comments = []
        self.requests = []
        self.faults = []
        self.head, self.branch, self.labels, self.locked = HEAD, "change", [], False
        # Each open pull request, with the repository of its branch.
        self.forks = {PULL_REQUEST: "fork/shop"}
        self.lock = threading.Lock()
        self.ids = itertools.count(1)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def env(self, folder, *, head=HEAD, base=None, token="workflow-token"):
        """The variables of a pull request's job. The event file is written into `folder`."""
        pull = {"number": PULL_REQUEST, "head": {"sha": head}, "base": {"sha": base}}
        event = folder / "event.json"
        event.write_text(json.dumps({"number": PULL_REQUEST, "pull_request": pull}))
        return {
            "GITHUB_API_URL": self.url,
            "GITHUB_EVENT_NAME": "pull_request",
            "GITHUB_EVENT_PATH": str(event),
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_TOKEN": token,
        }

    def add_comment(self, body, login):
        id, link, now = next(self.ids), f"{self.url}/unused", "2025-01-01T00:00:00Z"
        user = {"login": login, "type": "Bot" if login.endswith("[bot]") else "User", "site_admin": False}
        user |= {"id": 1, "node_id": "U_1", "gravatar_id": "", "url": link}
        user |= {f"{name}_url": link for name in USER_LINKS}
        comment = {"id": id, "node_id": f"IC_{id}", "body": body, "user": user}
        comment |= dict.fromkeys(("url", "html_url", "issue_url"), link)
        self.comments.append(comment | {"created_at": now, "updated_at": now})
        return self.comments[-1]

    def answer(self, method, target, token, payload):
        self.requests.append((method, urlsplit(target).path))
        fault = next((fault for fault in self.faults if fault.method == method), None)
        if fault is None:
            return self.route(method, target, token, payload)
        self.faults.remove(fault)
        if fault.applied:
            self.route(method, target, token, payload)
        return fault.status, fault.body, fault.headers

    def route(self, method, target, token, payload):
        url, login = urlsplit(target), LOGINS.get(token)
        if login is None:
            return refusal(401, "Bad credentials")
        if url.path == self.graphql:
            return 200, {"data": {"viewer": {"login": login}}}, {}
        if url.path == f"{self.rest}/user":
            return FORBIDDEN if login.endswith("[bot]") else (200, {"login": login}, {})
        path, query = url.path.removeprefix(f"{self.rest}/repos/{REPOSITORY}/"), dict(parse_qsl(url.query))
        if path == f"pulls/{PULL_REQUEST}":
            return 200, self.pull(PULL_REQUEST), {}
        if path == "pulls":
            pulls = map(self.pull, self.forks)
            return self.page(
                path, query, [p for p in pulls if query.get("head") in (None, p["head"]["label"])]
            )
        found = re.fullmatch(rf"issues/(?:{PULL_REQUEST}/comments|comments/(\d+))", path)
        if not found:
            return NOT_FOUND
        if method == "GET":
            return self.page(path, query, self.comments)
        return FORBIDDEN if token == "read-only-token" else self.write(method, found[1], login, payload)

    def pull(self, number):
        fork = self.forks[number]
        head = {"sha": self.head, "ref": self.branch, "repo": {"full_name": fork}}
        head["label"] = f"{fork.partition('/')[0]}:{self.branch}"
        return {"number": number, "head": head, "labels": [{"name": name} for name in self.labels]}

    def page(self, path, query, items):
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        last = -(-len(items) // size)
        pages = {"prev": page - 1, "first": 1} if page > 1 else {}
        pages |= {"next": page + 1, "last": last} if page < last else {}
        # A link names the repository by its id.
        links = ", ".join(
            f'<{self.url}/repositories/1/{path}?{urlencode(query | {"page": number})}>; rel="{name}"'
            for name, number in pages.items()
        )
        return 200, items[(page - 1) * size : page * size], {"Link": links} if links else {}

    def write(self, method, comment_id, login, payload):
        if method != "DELETE" and len(payload["body"]) > MAX_BODY:
            error = {"resource": "IssueComment", "field": "body", "code": "custom"}
            error["message"] = f"Body is too long (maximum is {MAX_BODY} characters)"
            return refusal(422, "Validation Failed", errors=[error])
        if method == "POST" and self.locked:
            return refusal(403, "Unable to create comment because issue is locked.")
        if method == "POST":
            return 201, self.add_comment(payload["body"], login), {}
        comment = next((comment for comment in self.comments if str(comment["id"]) == comment_id), None)
        if comment is None:
            return NOT_FOUND
        if method == "DELETE":
            self.comments.remove(comment)
            return 204, None, {}
        comment["body"] = payload["body"]
        return 200, comment, {}


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        with self.server.lock:
            status, body, headers = self.server.answer(
                self.command, self.path, token, json.loads(sent or "{}")
            )
            data = b"" if body is None else json.dumps(body).encode()
        if status == 0:
            return
        self.send_response(status)
        # On every answer, refusals too, so their presence is no sign of a rate limit.
        limits = {"X-RateLimit-Remaining": 999, "X-RateLimit-Reset": int(time.time()) + 3600}
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **limits,
            **headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_DELETE = respond

    def log_message(self, *_):
        pass
