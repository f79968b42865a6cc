"""Real servers on loopback, each in a process group of its own."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import time
import urllib.request

from label_pipeline.defs.graph import RANGE_END, RANGE_START

FINISHED = {"SUCCESS", "FAILURE", "CANCELED"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def until(condition, seconds=180, pause=0.25):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting at line {condition.__code__}"
        time.sleep(pause)
    return result


def listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def running(command, log, port=None, **options):
    with open(log, "w") as output:
        process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            **options,
        )
    try:
        if port:
            until(lambda: listening(port) or process.poll() is not None)
            assert process.poll() is None, log.read_text()
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGINT)
            process.wait(15)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Webserver:
    """What the UI's buttons send."""

    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        query = """{ repositoriesOrError {
            ... on RepositoryConnection { nodes { name location { name } } } } }"""
        (node,) = until(lambda: self.ask(query)["nodes"])
        self.repository = {
            "repositoryName": node["name"],
            "repositoryLocationName": node["location"]["name"],
        }

    def ask(self, query, **variables):
        body = json.dumps({"query": query, "variables": variables}).encode()
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{self.url}/graphql", body, headers)
        with self._opener.open(request, timeout=60) as reply:
            answer = json.load(reply)
        assert "errors" not in answer, answer
        (result,) = answer["data"].values()
        return result

    def assets(self):
        return {
            "/".join(n["assetKey"]["path"])
            for n in self.ask("{ assetNodes { assetKey { path } } }")
        }

    def launch(self, job, first, last):
        tags = [{"key": RANGE_START, "value": first}, {"key": RANGE_END, "value": last}]
        result = self.ask(
            """mutation($run: ExecutionParams!) { launchRun(executionParams: $run) {
                 __typename
                 ... on LaunchRunSuccess { run { runId } } ... on Error { message } } }""",
            run={
                "selector": {**self.repository, "jobName": job},
                "executionMetadata": {"tags": tags},
            },
        )
        assert "run" in result, result
        return result["run"]["runId"]

    def runs(self):
        """Newest first."""
        found = self.ask(
            """{ runsOrError { ... on Runs {
                 results { runId status startTime endTime tags { key value } } } } }"""
        )
        return [
            run | {"tags": {t["key"]: t["value"] for t in run["tags"]}} for run in found["results"]
        ]

    def finished(self, run_id):
        return until(
            lambda: [r for r in self.runs() if r["runId"] == run_id and r["status"] in FINISHED],
            400,
        )[0]

    def switch_on(self, kind, name):
        result = self.ask(
            f"""mutation($it: {kind.title()}Selector!) {{
                  start{kind.title()}({kind}Selector: $it) {{ __typename }} }}""",
            it={**self.repository, f"{kind}Name": name},
        )
        assert "Error" not in result["__typename"], result
