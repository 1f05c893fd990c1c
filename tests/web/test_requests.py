import http.client
import json
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.labelling.making import requests, start
from uq_nlp.errors import InputError
from uq_nlp.web import open_page


@pytest.fixture
def job(backbones):
    return start(requests(40), backbones["bert"])


def ask(served, path, body=None, **headers):
    address = urlsplit(served.url)
    connection = http.client.HTTPConnection(address.netloc)
    path = path if path.startswith("/") else address.path + path
    sent = {"Content-Type": "application/json", **headers}
    connection.request("POST" if body else "GET", path, body and json.dumps(body), sent)
    status = connection.getresponse().status
    connection.close()
    return status


def test_only_the_printed_address_is_answered(serve, job):
    served = serve(job)
    assert served.page.server.socket.getsockname()[0] == "127.0.0.1"
    assert Path("job/.page.json").stat().st_mode & 0o077 == 0
    answer = {"request": "a", "row": 0, "label": "fine"}
    refused = [
        ask(served, "/"),
        ask(served, "/state"),
        ask(served, "/guess/page.js"),
        ask(served, "/guess/answer", answer),
        ask(served, "state", Host="other.example"),
        ask(served, "answer", answer, Origin="http://other.example"),
        ask(served, "answer", answer, Origin="null"),
    ]
    assert (refused, served.answers()) == ([403] * 7, {})
    assert (ask(served, "answer", answer), served.answers()) == (200, {0: ("fine",)})


def test_a_shared_page_keeps_its_token_and_answers_to_its_name(serve, job):
    served = serve(job, host="localhost")
    port = urlsplit(served.url).port
    assert served.url.startswith("http://localhost:")
    assert [ask(served, "state"), ask(served, "/state"), ask(served, "state", Host=f"other:{port}")] == [200, 403, 403]


def test_an_address_that_is_no_name_is_refused(job):
    with pytest.raises(InputError, match="address that your colleague will use"):
        open_page(job, "0.0.0.0")


@pytest.mark.parametrize("body", [[1], {"row": 0}, {"request": "a", "row": 40, "label": "fine"}])
def test_a_bad_answer_changes_nothing(serve, job, body):
    served = serve(job)
    assert (ask(served, "answer", body), served.answers()) == (422, {})
