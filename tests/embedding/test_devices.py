import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import onnx
import pytest
from PIL import Image

import resight
from resight import ResightError
from resight.embedding import devices, files, onnx_backend, openvino_backend, selection
from resight.embedding.graphs import for_device
from resight.embedding.onnx_backend import CPU_PROVIDER, PROVIDERS, onnxruntime
from resight.embedding.selection import relative_error

PICTURES = list(np.random.default_rng(0).integers(256, size=(9, 8, 4, 3), dtype=np.uint8))


class Provider:
    """A stand-in for one of ONNX Runtime's GPU providers. It computes on the CPU, and counts its pictures."""

    def __init__(self, monkeypatch, device, gain=1.0, starts=True):
        self.asked, self.pictures, provider, name = [], 0, self, PROVIDERS[device]
        self.full = False

        class Session(onnxruntime.InferenceSession):
            def __init__(self, source, options, providers, **others):
                self.on_gpu = providers[0] != CPU_PROVIDER
                provider.asked += providers[:-1]
                super().__init__(source, options, [CPU_PROVIDER], **others)

            def get_providers(self):
                return [name, CPU_PROVIDER] if self.on_gpu and starts else [CPU_PROVIDER]

            def run(self, names, feeds):
                if self.on_gpu and provider.full:
                    raise RuntimeError("out of memory")
                provider.pictures += self.on_gpu * len(next(iter(feeds.values())))
                return [output * (gain if self.on_gpu else 1) for output in super().run(names, feeds)]

        monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
        monkeypatch.setattr(onnx_backend, "installed_providers", lambda: [name, CPU_PROVIDER])
        monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None, raising=False)


@pytest.fixture
def no_accelerator(monkeypatch):
    """Only what a test adds is installed, and `auto` finds it faster than the CPU."""
    monkeypatch.setattr(onnx_backend, "installed_providers", lambda: [CPU_PROVIDER])
    monkeypatch.setattr(onnx_backend, "find_spec", lambda name: None)
    monkeypatch.setattr(files, "torch_may_reach", lambda device: False)
    monkeypatch.setattr(selection, "WORTH_MOVING", 0)


@pytest.mark.parametrize("device", ["cuda", "cuda:1", "directml", "coreml"])
def test_a_named_device_runs_the_model_under_its_own_fingerprint(toy, device, no_accelerator, monkeypatch):
    gpu = Provider(monkeypatch, devices.device_kind(device))
    there, here = (resight.load(toy, device=each) for each in (device, "cpu"))
    checked = gpu.pictures
    np.testing.assert_allclose(there.embed(PICTURES), here.embed(PICTURES))
    assert (there.device, there.info, gpu.pictures - checked) == (device, here.info, len(PICTURES))
    assert gpu.asked[0][1].get("device_id") == ("1" if ":" in device else None)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"gain": 1.1}, "differ from the CPU's"),
        ({"gain": np.nan}, "differ"),
        ({"starts": False}, "not start"),
    ],
)
def test_a_device_that_fails_is_refused_by_name_and_passed_over_by_auto(
    toy, fault, cause, no_accelerator, monkeypatch, cli, gallery, tmp_path
):
    Provider(monkeypatch, "cuda", **fault)
    refused = cli("embed", gallery, "-o", tmp_path / "e.npz", "--model", toy, "--device", "cuda")
    assert (refused.status, cause in refused.err) == (2, True)
    assert resight.load(toy).device == "cpu"


@pytest.mark.parametrize("as_given", [list, iter])
def test_auto_moves_only_once_a_job_is_long(toy, as_given, no_accelerator, monkeypatch):
    monkeypatch.setattr(files, "long_job", lambda path, info: 20)
    gpu, opened = Provider(monkeypatch, "cuda"), resight.load(toy)
    wanted = opened.embed(as_given(PICTURES))
    assert not gpu.asked
    np.testing.assert_allclose(opened.embed(as_given(PICTURES * 5)), np.tile(wanted, (5, 1)))
    assert len(gpu.asked) == 1
    assert opened.device == "cuda"


def test_the_cpu_takes_over_from_a_device_that_auto_chose(toy, no_accelerator, monkeypatch):
    gpu = Provider(monkeypatch, "cuda")
    chosen, named = resight.load(toy), resight.load(toy, device="cuda")
    assert chosen.device == "cuda"
    wanted, gpu.full = chosen.embed(PICTURES), True
    np.testing.assert_allclose(chosen.embed(PICTURES), wanted, atol=1e-6)
    assert chosen.device == "cpu"
    with pytest.raises(ResightError, match=r"out of memory.*Try the device cpu"):
        named.embed(PICTURES)


def test_the_cpu_takes_over_a_session_that_may_fall_back(toy, no_accelerator, monkeypatch):
    gpu, opened = Provider(monkeypatch, "cuda"), resight.load(toy, device="cpu")
    session = onnx_backend.OnnxSession(toy, "cuda", falls_back=True)
    feeds = {session.inputs[0].name: np.ones((1, 3, *opened.info.size), np.float32)}
    wanted, gpu.full = session.run(feeds), True
    np.testing.assert_allclose(session.run(feeds)[0], wanted[0])


def test_auto_passes_over_a_broken_library(toy, no_accelerator, monkeypatch):
    def broken(device):
        raise OSError("libcudnn.so: cannot open shared object file")

    monkeypatch.setattr(files, "torch_may_reach", broken)
    assert resight.load(toy).device == "cpu"


def test_starting_cuda_hides_its_advice_and_no_other_output(toy, no_accelerator, monkeypatch, capsys):
    def preload():
        eval("print('advice')", vars(onnxruntime))
        print("another thread's result")

    Provider(monkeypatch, "cuda")
    monkeypatch.setattr(onnxruntime, "preload_dlls", preload)
    resight.load(toy, device="cuda")
    assert capsys.readouterr().out == "another thread's result\n"


def test_several_threads_can_import_openvino_with_its_telemetry_hidden(monkeypatch):
    def slow_import(name):
        time.sleep(0.02)
        return sys.modules.get(openvino_backend.TELEMETRY, "not hidden")

    monkeypatch.setattr(openvino_backend, "import_module", slow_import)
    with ThreadPoolExecutor(2) as callers:
        assert list(callers.map(lambda _: openvino_backend.import_openvino(), range(2))) == [None, None]


def test_auto_stays_on_a_cpu_that_is_faster(toy, no_accelerator, monkeypatch):
    gpu = Provider(monkeypatch, "coreml")
    monkeypatch.setattr(selection, "WORTH_MOVING", np.inf)
    assert resight.load(toy).device == "cpu"
    assert gpu.asked


@pytest.mark.parametrize(
    "command",
    [
        "search QUERY GALLERY",
        "search QUERY STORE",
        "embed GALLERY -o e.npz",
        "evaluate FIGURES",
        "gallery add new GALLERY",
        "gallery add STORE GALLERY",
        "gallery reindex STORE",
        "calibrate STORE",
        "serve STORE",
    ],
)
def test_every_command_refuses_a_missing_device(
    command, no_accelerator, cli, query, gallery, figures, toy, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    if "STORE" in command:
        resight.Gallery("STORE").add(query, model=toy)
    paths = {"QUERY": query, "GALLERY": gallery, "FIGURES": figures}
    refused = cli(*(paths.get(word, word) for word in command.split()), "--device", "openvino")
    assert (refused.status, '".[openvino]"' in refused.err) == (2, True)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"device": "gpu"}, "Choose from"), ({"device": "cuda:x"}, "Choose from"), ({"threads": 0}, "from 1")],
)
def test_what_names_no_device_or_count_is_refused(options, cause):
    for load in (resight.load, resight.load_detector):
        with pytest.raises(ResightError, match=cause):
            load(**options)


def test_pytorch_runs_the_weights_that_an_onnx_file_came_from(
    bundled, toy, query, no_accelerator, monkeypatch, tmp_path
):
    pytest.importorskip("torch")
    from resight.embedding import torch_backend

    placed = []
    monkeypatch.setattr(files, "torch_may_reach", lambda device: device == "mps")
    monkeypatch.setattr(torch_backend, "place", lambda network, device: placed.append(device.type) or network)
    # A store holds a copy of the ONNX file alone.
    opened = resight.load(shutil.copy(files.BUNDLED / files.ONNX_NAME, tmp_path), device="mps")
    assert (placed, opened.info) == (["mps"], bundled.info)
    assert 0 < relative_error(opened.embed([query]), bundled.embed([query])) < selection.TOLERANCES["int8"]
    with pytest.raises(ResightError, match=r"no \.safetensors file beside it"):
        resight.load(toy, device="mps")


def test_training_keeps_to_the_device_that_is_named(cli, figures, monkeypatch, tmp_path):
    torch = pytest.importorskip("torch")
    from resight.embedding.torch_backend import best_device, training_on

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    refused = cli("train", figures, "--out", tmp_path / "run", "--device", "cuda")
    assert (refused.status, "no CUDA device" in refused.err) == (2, True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with training_on("cpu"), training_on("auto"):
        assert best_device().type == "cpu"
    assert best_device().type == "cuda"


def test_the_graph_for_gpus_is_the_bundled_network_in_float(bundled, query, no_accelerator, monkeypatch):
    graph = onnx.load_from_string(for_device(files.BUNDLED / files.ONNX_NAME, "cuda")).graph
    assert not [node for node in graph.node if "uantizeLinear" in node.op_type]
    Provider(monkeypatch, "cuda")
    assert relative_error(resight.load(device="cuda").embed([query]), bundled.embed([query])) < 0.14


@pytest.mark.parametrize("device", devices.ACCELERATORS)
def test_a_real_device_finds_in_a_store_what_the_cpu_put_there(device, gallery, tmp_path):
    if not (onnx_backend.runs_onnx(device) or devices.torch_may_reach(device)):
        pytest.skip(f"there is no {device} device")
    paths = sorted(gallery.iterdir())[:6]
    resight.Gallery(tmp_path / "store").add(paths, device="cpu")
    searches = resight.search_each(paths, tmp_path / "store", top=1, device=device)
    assert [hits[0].path for hits in searches] == list(map(str, paths))
    assert max(hits[0].distance for hits in searches) < 0.01


@pytest.mark.parametrize("device", ["cpu", "openvino"])
def test_several_threads_can_share_a_model(toy, device, monkeypatch):
    if not onnx_backend.runs_onnx(device):
        pytest.skip("OpenVINO is not installed")
    monkeypatch.setattr(devices, "_allowed_cpus", lambda: 3)
    opened, jobs = resight.load(toy, device=device, threads=3), [PICTURES[:count] for count in range(10)] * 3
    wanted = resight.load(toy, device="cpu", threads=1).embed(PICTURES)
    with ThreadPoolExecutor(4) as callers:
        for vectors in callers.map(opened.embed, jobs):
            np.testing.assert_allclose(vectors, wanted[: len(vectors)], atol=1e-5)


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_keep_the_order_of_vectors_and_faults(toy, gallery, threads, monkeypatch):
    monkeypatch.setattr(devices, "_allowed_cpus", lambda: 3)
    opened, paths, faults = resight.load(toy, threads=threads), sorted(gallery.iterdir()), []
    mixed = [each for path in paths for each in (path, f"{path}.gone")]
    found = opened.outputs(mixed, on_error=lambda picture, error: faults.append(picture))["embedding"]
    np.testing.assert_allclose(found, [opened.embed([path])[0] for path in paths], atol=1e-6)
    assert faults == mixed[1::2]
    with pytest.raises(ResightError, match=f"{paths[0].name}.gone"):
        opened.embed(mixed)


def test_a_generator_may_close_each_picture_once_it_is_taken(toy, gallery, monkeypatch):
    def opened_in_turn():
        for path in paths:
            with Image.open(path) as image:
                yield image

    monkeypatch.setattr(devices, "_allowed_cpus", lambda: 2)
    opened, paths = resight.load(toy, threads=2), sorted(gallery.iterdir())
    np.testing.assert_allclose(opened.embed(opened_in_turn()), opened.embed(paths), atol=1e-6)


@pytest.mark.parametrize(
    ("quota", "preset", "asked", "count"),
    [("max 100", "", None, 8), ("250 100", "", None, 3), ("max 100", "4,2", None, 4), ("", "1", 64, 8)],
)
def test_the_thread_count_keeps_to_the_limits(quota, preset, asked, count, monkeypatch, tmp_path):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    monkeypatch.setattr(devices, "CPU_QUOTA", tmp_path / "cpu.max")
    monkeypatch.setenv("OMP_NUM_THREADS", preset)
    devices.CPU_QUOTA.write_text(quota)
    assert devices.thread_count(asked) == count


def in_new_process(script, *arguments, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.check_output(command, text=True, env=environment | variables).split()


def test_ctrl_c_still_works_after_openvino_models_have_come_and_gone(toy):
    if not onnx_backend.runs_onnx("openvino"):
        pytest.skip("OpenVINO is not installed")
    script = """
import gc, signal, sys, resight
models = [resight.load(sys.argv[1], device="openvino") for _ in range(2)]
while models:
    del models[0]
    gc.collect()
try:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    print("interrupted")
"""
    assert in_new_process(script, toy) == ["interrupted"]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no affinity masks")
def test_no_thread_leaves_the_allowed_cpus(toy):
    script = """
import os, sys
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
import numpy, resight
model = resight.load(sys.argv[1], device="cpu")
model.embed(numpy.zeros((20, 8, 4, 3), "uint8"))
print(len({cpu for thread in os.listdir("/proc/self/task") for cpu in os.sched_getaffinity(int(thread))}))
"""
    assert in_new_process(script, toy) == ["1"]


def test_telemetry_is_turned_off_in_a_runtime_that_was_imported_first():
    script = """
import onnxruntime, resight
onnxruntime.disable_telemetry_events = lambda: print("off")
resight.load()
"""
    assert in_new_process(script, ORT_DISABLE_TELEMETRY="1") == ["off"]


@pytest.mark.skipif(not find_spec("openvino"), reason="OpenVINO is not installed")
def test_openvino_never_reaches_its_telemetry(toy, tmp_path):
    (tmp_path / "openvino_telemetry.py").write_text("print('reported')")
    script = """
import sys, resight
sys.path.insert(0, sys.argv[2])
print(resight.load(sys.argv[1], device="openvino").device)
import openvino_telemetry
"""
    (home := tmp_path / "home").mkdir()
    # The last line shows that the stand-in would have been found, and that the caller can still import it.
    assert in_new_process(script, toy, tmp_path, HOME=str(home)) == ["openvino", "reported"]
    assert not list(home.iterdir())
