"""A stand-in for GitHub on loopback: the comments API as documented, and git over HTTP behind the token."""

import base64
import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qs, urlsplit

TOKEN = "ghs_standInToken0123456789"
BOT = "github-actions[bot]"
_COMMENTS = re.compile(r"/api/v3/(?:repos/acme/shop|repositories/42)/issues/(?:7/comments|comments/(\d+))")


class Hub(ThreadingHTTPServer):
    def __init__(self, git_root=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.api = f"{self.url}/api/v3"
        self.git_root = git_root
        self.comments, self.requests, self.faults = [], [], []
        self.login, self.read_only, self.pages_at = BOT, False, self.api
        self._ids = count(1000)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *args):
        self.shutdown()
        self.server_close()

    def add(self, body, login):
        self.comments.append({"id": next(self._ids), "body": body, "user": login and {"login": login}})
        return self.comments[-1]

    def fail(self, method, status, headers=None, message="", *, carried_out=False, times=1):
        """Spoils the next requests about comments. A status of None drops the connection."""
        self.faults += [(method, status, headers or {}, message, carried_out)] * times

    @property
    def own(self):
        return [comment["body"] for comment in self.comments if comment["user"] == {"login": self.login}]

    def answer(self, method, url, body):
        if url.path == "/api/v3/user":
            return _refusal(403) if self.login.endswith("[bot]") else (200, {}, {"login": self.login})
        if not (route := _COMMENTS.fullmatch(url.path)):
            return 404, {}, {"message": "Not Found"}
        fault = next((fault for fault in self.faults if fault[0] == method), None)
        if fault is None:
            return self._about_comments(method, route[1], parse_qs(url.query), body)
        self.faults.remove(fault)
        if fault[4]:
            self._about_comments(method, route[1], parse_qs(url.query), body)
        return fault[1], fault[2], {"message": fault[3]}

    def _about_comments(self, method, comment_id, query, body):
        if method == "GET":
            size, page = min(int(query.get("per_page", [30])[0]), 100), int(query.get("page", [1])[0])
            link = f"<{self.pages_at}/repositories/42/issues/7/comments?per_page={size}&page="
            links = [f'{link}{page - 1}>; rel="prev"'] * (page > 1)
            links += [f'{link}{page + 1}>; rel="next"'] * (page * size < len(self.comments))
            return 200, {"Link": ", ".join(links)}, self.comments[(page - 1) * size : page * size]
        if self.read_only:
            return _refusal(403)
        if body and len(body["body"]) > 65536:
            return 422, {}, {"message": "Body is too long (maximum is 65536 characters)"}
        if method == "POST":
            return 201, {}, self.add(body["body"], self.login)
        comment = next((comment for comment in self.comments if str(comment["id"]) == comment_id), None)
        if comment is None:
            return 404, {}, {"message": "Not Found"}
        if method == "DELETE":
            self.comments.remove(comment)
            return 204, {}, None
        comment.update(body)
        return 200, {}, comment


def _refusal(status):
    return status, {"x-ratelimit-remaining": "998"}, {"message": "Resource not accessible by integration"}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def handle_any(self):
        hub, url = self.server, urlsplit(self.path)
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hub.requests.append((self.command, url.path))
        if ".git/" in url.path:
            return self.git(url, data)
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.reply(401, {}, b'{"message": "Bad credentials"}')
        status, headers, body = hub.answer(self.command, url, json.loads(data or "null"))
        return status and self.reply(status, headers, b"" if body is None else json.dumps(body).encode())

    do_GET = do_POST = do_PATCH = do_DELETE = handle_any

    def git(self, url, data):
        credentials = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
        if [value.split()[-1] for value in self.headers.get_all("Authorization", [])] != [credentials]:
            return self.reply(401, {"WWW-Authenticate": 'Basic realm="GitHub"'}, b"")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.git_root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": url.path.replace("/acme/shop.git", "/.git"),
            "QUERY_STRING": url.query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        output = subprocess.run(["git", "http-backend"], input=data, env=env, capture_output=True).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        return self.reply(200, dict(line.split(": ", 1) for line in head.decode().splitlines()), body)

    def reply(self, status, headers, data):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)
