PYTHON ?= python$(shell cat .python-version)

.PHONY: demo test check benchmarks

demo: .venv/installed
	.venv/bin/resight demo

test: .venv-dev/installed
	OMP_NUM_THREADS=1 .venv-dev/bin/pytest --numprocesses auto --dist loadfile

check: .venv-dev/installed
	.venv-dev/bin/ruff check .
	.venv-dev/bin/ruff format --check .
	.venv-dev/bin/mypy
	.venv-dev/bin/lint-imports

benchmarks: .venv-benchmarks/installed
	.venv-benchmarks/bin/python -m benchmarks $(ARGS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv
	.venv/bin/pip install --quiet --editable .
	touch $@

.venv-dev/installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv-dev
	.venv-dev/bin/pip install --quiet --no-compile --editable ".[dev]"
	touch $@

# FastReID pins old libraries, BoxMOT an older Python too, and Torchreid declares nothing, so their needs are listed here.
.venv-benchmarks/installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv-benchmarks
	.venv-benchmarks/bin/pip install --quiet --editable ".[train,video,openvino,web]" cython faiss-cpu gdown httpx setuptools trackers ultralytics
	.venv-benchmarks/bin/pip install --quiet filterpy lapx pandas platformdirs scikit-learn
	.venv-benchmarks/bin/pip install --quiet --no-deps --ignore-requires-python torchreid==0.2.5 fastreid==1.4.0 boxmot==25.0.0
	touch $@
