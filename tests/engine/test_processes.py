import io
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from clocks import ticking
from clouds import ellipsoid

from hyperflow import HyperFlowError, generate
from hyperflow.bridge import protocol, storage
from hyperflow.bridge.protocol import Message, receive, send
from hyperflow.bridge.requests import JobContext

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


def test_a_message_keeps_its_arrays_and_a_cut_one_is_the_end():
    arrays = {"a": np.arange(6.0).reshape(2, 3).T, "empty": np.empty((0, 3), np.float32)}
    send(stream := io.BytesIO(), Message("kind", {"name": "é"}, arrays))
    back = receive(io.BytesIO(stream.getvalue()))
    assert (back.kind, back.values) == ("kind", {"name": "é"})
    np.testing.assert_equal(back.arrays, arrays)
    with pytest.raises(EOFError):
        receive(io.BytesIO(stream.getvalue()[:-1]))


def test_classes_are_cropped_with_their_points():
    arrays = {"0.points": ellipsoid(4), "0.classes": np.int32([2, 6, 300, 5]), "0.selected": np.arange(4) > 0}
    scan = JobContext(Message("mesh", {"subjects": [{"matrix": np.eye(4)}]}, arrays), {}, print).cloud()
    assert scan.classes.dtype == np.uint8 and scan.classes.tolist() == [6, 0, 5]


def test_another_version_is_refused(monkeypatch):
    send(stream := io.BytesIO(), Message("kind"))
    monkeypatch.setattr(protocol, "PROTOCOL_VERSION", 2)
    with pytest.raises(HyperFlowError, match="do not understand"):
        receive(io.BytesIO(stream.getvalue()))


def test_printing_does_not_corrupt_the_messages():
    code = """
import os
from hyperflow.bridge import jobs, worker
jobs.JOBS["chatter"] = lambda job: [print("python") or os.write(1, b"native") and job.request]
worker.serve("hyperflow.bridge.jobs")"""
    with subprocess.Popen([sys.executable, "-c", code], **PIPES) as worker:
        send(worker.stdin, Message("chatter"))
        assert [receive(worker.stdout).kind for _ in range(3)] == ["device", "chatter", "done"]


def test_the_worker_exits_in_a_job_when_blender_has_gone():
    code = """
import threading
from hyperflow.bridge import jobs, worker
jobs.JOBS["endless"] = lambda job: threading.Event().wait()
worker.serve("hyperflow.bridge.jobs")"""
    with subprocess.Popen([sys.executable, "-c", code], **PIPES) as worker:
        send(worker.stdin, Message("endless"))
        assert receive(worker.stdout).kind == "device"
        worker.stdin.close()
        with pytest.raises(EOFError):
            receive(worker.stdout)
        assert worker.wait() == 0


def test_progress_is_sent_no_more_often_than_blender_can_show_it():
    sent = []
    job = JobContext(Message("mesh"), {}, sent.append, ticking(0.04))
    for step in range(10):
        job.progress(step)
    assert [message.values["share"] for message in sent] == [3, 6, 9]


def test_the_worker_logs_a_broken_request_and_fails():
    command = [sys.executable, "-m", "hyperflow.bridge.worker"]
    ended = subprocess.run(command, input=(5).to_bytes(8, "little") + b"no message at all", capture_output=True)
    assert ended.returncode == 1 and b"Traceback" in ended.stderr


def test_the_process_has_one_openmp_runtime():
    code = "import hyperflow.bridge.jobs, threadpoolctl, pye57, pypcd4, laspy, DracoPy;"
    code += "print(sum(pool['user_api'] == 'openmp' for pool in threadpoolctl.threadpool_info()))"
    assert int(subprocess.check_output([sys.executable, "-c", code])) == 1


def test_an_older_result_that_holds_its_models_path_opens_and_is_stored_again_without(monkeypatch):
    (made,) = generate("objects", faces=100)
    made = replace(made, shape=replace(made.shape, model="C:\\Users\\ann\\mine.safetensors"))
    with monkeypatch.context() as patch:
        patch.setattr(storage, "PureWindowsPath", lambda path: SimpleNamespace(name=path))
        older = storage.from_text(storage.to_text(made))
    assert older.shape.model == made.shape.model and len(older.faces) == 100
    assert storage.from_text(storage.to_text(older)).shape.model == "mine.safetensors"
