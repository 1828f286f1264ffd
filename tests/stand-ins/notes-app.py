"""A tiny app for tasks with state: `notes-app.py PORT`. Its page keeps an event stream open.

With a second argument, every request must have that text in its Authorization header.
"""

import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PAGE = b"""<!doctype html><title>Notes</title><h1>Notes</h1><p>Keep a note for the night shift.</p>
<label>Note <input id=note></label> <button id=save>Save</button><p id=said></p>
<button id=later onclick='setTimeout(save.onclick, 1500)'>Save soon</button>
<script>
new EventSource('/events').onmessage = (event) => { said.textContent = event.data }
save.onclick = () => fetch('/notes', {method: 'POST', body: note.value})
</script>"""
notes: list[bytes] = []


class Handler(BaseHTTPRequestHandler):
    def answer(self, kind: str, body: bytes) -> bool:
        is_known = all(key in self.headers.get("Authorization", "") for key in sys.argv[2:])
        self.send_response(200 if is_known else 401)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body if is_known else b"Log in first.")
        return is_known

    def do_GET(self) -> None:
        if self.path == "/notes":
            self.answer("text/plain", b",".join(notes))
        elif self.path != "/events":
            self.answer("text/html", PAGE)
        else:
            self.answer("text/event-stream", b"")
            while True:
                self.wfile.write(b"data: %d notes so far\n\n" % len(notes))
                seen = len(notes)
                while len(notes) == seen:
                    time.sleep(0.02)

    def do_POST(self) -> None:
        note = self.rfile.read(int(self.headers["Content-Length"]))
        if self.answer("text/plain", b"Saved."):
            notes.append(note)


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
