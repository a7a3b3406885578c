PYTHON ?= python3
SEAMASK_DATA ?= ../shared/data
export SEAMASK_DATA
BIN := .venv/bin
PEER_MINUTES := 40

.PHONY: demo test test-engines test-gpu soak lint bench bench-peers up deploy starter-ships starter-ship-types starter-algae constraints

demo: .venv/.serve
	$(BIN)/seamask demo

test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

# TensorRT-RTX builds an engine of every preset at its real size. It needs no GPU.
test-engines: .venv/.dev
	$(BIN)/pytest -m engines

test-gpu: .venv/.dev
	$(BIN)/python benchmarks/gpu.py

# make soak [SOAK_MINUTES=30]
SOAK_MINUTES := 30
soak: .venv/.dev
	$(BIN)/python benchmarks/soak.py $(SOAK_MINUTES)

up:
	docker compose --file deploy/compose.yaml up --build

# make deploy IMAGE=registry.example.com/seamask [HELM_ARGS="--values site.yaml"]
deploy:
	@test -n "$(IMAGE)" || { echo "Name a repository that the cluster can pull from: make deploy IMAGE=..."; exit 1; }
	docker build --file deploy/Dockerfile --iidfile .image-id .
	tag=$$(cut -c 8-19 .image-id) && docker tag "$$(cat .image-id)" "$(IMAGE):$$tag" && docker push "$(IMAGE):$$tag" && \
		helm upgrade --install seamask deploy/helm/seamask --wait --timeout 35m \
		--set-string "image.repository=$(IMAGE),image.tag=$$tag" $(HELM_ARGS)

# The programs that some tests need, from conda-forge. Without them those tests skip.
.tools:
	micromamba create --yes --quiet --prefix "$(CURDIR)/.tools" --channel conda-forge \
		docker-compose kubernetes-helm mediamtx python=3.12

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# These two rewrite the figures in docs/benchmarks.md. Run nothing else beside them.
bench bench-peers: export BENCH_PAGE := docs/benchmarks.md
bench: .venv/.dev
	for name in accuracy runtimes load watching features; do $(BIN)/python benchmarks/$$name.py || exit; done

bench-peers: .venv/.dev runs/peers/yolo26n-seg/done runs/peers/yolo11n-seg/done
	$(BIN)/python benchmarks/speed.py

# A peer gets one thread, as the starter did; PEER_MINUTES=140 gives it as long. `make -j2` trains both at once.
runs/peers/%/done: | .venv-peers/.done
	OMP_NUM_THREADS=1 .venv-peers/bin/python benchmarks/peers/train.py $* "$(SEAMASK_DATA)" $(PEER_MINUTES) runs/peers
	touch $@

.venv-peers/.done: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --requirement $<
	touch $@

# Run any of these again after an interruption, and it resumes.
starter-ships: runs/ship-masks/train.json
	$(BIN)/seamask train solov2-gala-lite "$(SEAMASK_DATA)/ships" --backgrounds "$(SEAMASK_DATA)/backgrounds" \
		--steps 12500 --out runs/ships-first
	$(BIN)/seamask train solov2-gala-lite runs/ship-masks --backgrounds "$(SEAMASK_DATA)/backgrounds" \
		--from runs/ships-first --steps 5200 --batch-scale 2 --out runs/ships
	$(BIN)/seamask export runs/ships --name ships --threshold 0.4 --repository model_repository --replace

runs/type-masks/train.json: | .venv/.dev
	test -f runs/type-boxes/train.json || $(BIN)/seamask dataset import "$(SEAMASK_DATA)/ship-types" --out runs/type-boxes
	$(BIN)/seamask dataset label runs/type-boxes --out runs/type-masks

runs/ship-masks/train.json: runs/type-masks/train.json
	test -f runs/type-ships/train.json || $(BIN)/seamask dataset select runs/type-masks --rename '*=ship' --out runs/type-ships
	$(BIN)/seamask dataset merge "$(SEAMASK_DATA)/ships" runs/type-ships --out runs/ship-masks

starter-ship-types: runs/type-masks/train.json
	$(BIN)/seamask train solov2-gala-lite runs/type-masks --backgrounds "$(SEAMASK_DATA)/backgrounds" \
		--from ships --steps 3600 --out runs/ship-types-first
	$(BIN)/seamask train solov2-gala-lite runs/type-masks --backgrounds "$(SEAMASK_DATA)/backgrounds" \
		--from runs/ship-types-first --steps 1800 --seed 1 --out runs/ship-types
	$(BIN)/seamask export runs/ship-types --name ship_types --repository model_repository --replace

starter-algae: .venv/.dev
	$(BIN)/seamask train algaemask-lite "$(SEAMASK_DATA)/ships" --minutes 5 --out runs/algaemask-ships
	test -d runs/algae-scenes || $(BIN)/seamask dataset synthesize --count 2000 --val-count 120 --out runs/algae-scenes
	$(BIN)/seamask train algaemask-lite runs/algae-scenes --from runs/algaemask-ships --steps 4400 --out runs/algae
	$(BIN)/seamask export runs/algae --name algae --threshold 0.3 --repository model_repository --replace

# Pins what .venv holds now.
constraints:
	$(BIN)/pip list --format=freeze --exclude seamask --exclude pip --exclude setuptools > constraints.txt

# Each of these files records that the extra of its name is installed.
.venv/.serve .venv/.dev: .venv/.%: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable ".[$*]"
	touch $@
