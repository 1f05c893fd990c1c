"""The page's requests, each a few calls of the job."""

import secrets
from collections.abc import Collection
from itertools import islice
from typing import Any

from flask import Flask, Response, abort, jsonify, request, send_file

from uq_nlp.errors import InputError, require
from uq_nlp.labelling import LabellingJob
from uq_nlp.labelling.result_files import labelled_file, page_values, write_tables
from uq_nlp.labelling.state import Answer
from uq_nlp.labelling.summary import guarantee
from uq_nlp.report.pages import render, style_sheet
from uq_nlp.web.worker import AHEAD, Worker

LISTED = 100
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def new_app(job: LabellingJob, worker: Worker, token: str, hosts: Collection[str]) -> Flask:
    """All of it lies under ``/<token>/``, and answers only to the ``hosts``, each with its port."""
    base = f"/{token}"
    app = Flask(__name__, static_url_path=base)
    app.config["MAX_CONTENT_LENGTH"] = 2**20

    @app.before_request
    def refuse_strangers() -> None:
        host = request.headers.get("Host", "").lower()
        is_own = host in hosts and request.headers.get("Origin", f"http://{host}") == f"http://{host}"
        if not (is_own and secrets.compare_digest(request.path.split("/")[1].encode(), token.encode())):
            abort(403, "Open the address that uq-nlp label printed.")

    @app.after_request
    def with_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(InputError)
    def refusal(error: InputError) -> tuple[Response, int]:
        return jsonify(error=str(error)), 422

    @app.get(f"{base}/")
    def page() -> Response:
        return app.send_static_file("page.html")

    @app.get(f"{base}/look.css")
    def look() -> Response:
        return Response(style_sheet(), mimetype="text/css")

    @app.get(f"{base}/state")
    def state() -> Response:
        return jsonify(_state(job, worker))

    @app.post(f"{base}/answer")
    def answer() -> Response:
        """The reply comes once the answer is on the disk."""
        sent = _sent(request=str, row=int)
        if sent.get("withdrawn"):
            job.withdraw([sent["row"]], request=sent["request"])
        else:
            job.add([sent["row"]], [sent.get("label")], request=sent["request"])
        return jsonify(saved=True)

    @app.post(f"{base}/class")
    def new_class() -> Response:
        sent = _sent(name=str, description=str)
        return jsonify(name=job.add_class(sent["name"], sent["description"]))

    @app.post(f"{base}/remove_class")
    def remove_class() -> Response:
        job.remove_class(_sent(name=str)["name"])
        return jsonify(name="")

    @app.get(f"{base}/answers")
    def answers() -> Response:
        return jsonify(_earlier(job, request.args.get("find", "").casefold()))

    @app.get(f"{base}/result")
    def result() -> Response:
        return jsonify(html=render("outcome", "", **page_values(job.outcome())))

    @app.get(f"{base}/labelled")
    def labelled() -> Response:
        outcome = job.outcome()
        return send_file(write_tables(job.folder, outcome) / labelled_file(outcome), as_attachment=True)

    return app


def _sent(**types: type) -> dict[str, Any]:
    sent = request.get_json()
    is_whole = isinstance(sent, dict) and all(isinstance(sent.get(name), kind) for name, kind in types.items())
    require(is_whole, f"The request needs {' and '.join(types)}.")
    return sent


def _text(job: LabellingJob, text: int) -> dict[str, Any]:
    return {"row": int(job.texts.first_row[text]), "text": "\n".join(job.texts.segments[text])}


def _state(job: LabellingJob, worker: Worker) -> dict[str, Any]:
    with job.current() as state:
        progress = job.progress
        queue = []
        for text in job.waiting()[1][:AHEAD]:
            likeliest = job.likeliest(text)
            queue.append(
                _text(job, text)
                | {"likeliest": list(likeliest), "words": worker.words.get(text) if likeliest else None}
            )
        return {
            **vars(progress),
            "version": state.num_events,
            "name": job.settings.name,
            "guarantee": guarantee(job.settings),
            "takes_several": job.task.has_label_sets,
            "classes": list(job.classes.items()),
            "queue": queue,
            "doing": worker.doing,
            "failure": worker.failure,
        }


def _earlier(job: LabellingJob, wanted: str) -> list[dict[str, Any]]:
    """The latest answers whose text or labels hold what is wanted."""

    def fits(text: int, answer: Answer) -> bool:
        return any(wanted in part.casefold() for part in (*job.texts.segments[text], *(answer or ["skipped"])))

    with job.current() as state:
        found = islice((pair for pair in reversed(state.answers.items()) if fits(*pair)), LISTED)
        return [_text(job, text) | {"labels": answer and job.task.named(answer)} for text, answer in found]
