"""A loopback stand-in for GitHub's comment API: tokens, paging, the size limit and injected faults.

with FakeGitHub() as github:
    run_the_gate(env=github.env(tmp_path))
    assert len(github.comments) == 1
"""

import itertools
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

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
FORBIDDEN = (403, {"message": "Resource not accessible by integration"}, {})
NOT_FOUND = (404, {"message": "Not Found"}, {})


@dataclass
class Fault:
    """Answers the next request of a method. Status 0 hangs up; `applied` does the work first."""

    method: str
    status: int
    headers: dict = field(default_factory=dict)
    body: object = field(default_factory=lambda: {"message": "Injected fault"})
    applied: bool = False


class FakeGitHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.comments = []
        self.requests = []
        self.faults = []
        self.head = HEAD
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
            return 401, {"message": "Bad credentials"}, {}
        if url.path == "/user":
            return FORBIDDEN if login.endswith("[bot]") else (200, {"login": login}, {})
        if url.path == "/graphql":
            return 200, {"data": {"viewer": {"login": login}}}, {}
        if url.path == f"/repos/{REPOSITORY}/pulls/{PULL_REQUEST}":
            return 200, {"number": PULL_REQUEST, "head": {"sha": self.head}}, {}
        if url.path == f"/repos/{REPOSITORY}/pulls":
            head = {"sha": self.head, "ref": "change", "repo": {"full_name": "fork/shop"}}
            return 200, [{"number": PULL_REQUEST, "head": head}], {}
        found = re.fullmatch(
            rf"/repos/{REPOSITORY}/issues/(?:{PULL_REQUEST}/comments|comments/(\d+))", url.path
        )
        if not found:
            return NOT_FOUND
        if method == "GET":
            return self.page(url)
        return FORBIDDEN if token == "read-only-token" else self.write(method, found[1], login, payload)

    def page(self, url):
        query = dict(parse_qsl(url.query))
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        link = {"Link": f'<{self.url}{url.path}?per_page={size}&page={page + 1}>; rel="next"'}
        more = len(self.comments) > page * size
        return 200, self.comments[(page - 1) * size : page * size], link if more else {}

    def write(self, method, comment_id, login, payload):
        if method != "DELETE" and not 0 < len(payload["body"]) <= MAX_BODY:
            errors = [{"field": "body", "code": "custom"}]
            return 422, {"message": "Validation Failed", "documentation_url": self.url, "errors": errors}, {}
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
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_DELETE = respond

    def log_message(self, *_):
        pass
