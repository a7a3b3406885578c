PYTHON ?= python3
SEAMASK_DATA ?= ../shared/data
export SEAMASK_DATA
BIN := .venv/bin

.PHONY: demo test lint bench starter-ships starter-algae constraints

demo: .venv/.serve
	$(BIN)/seamask demo

test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	$(BIN)/python benchmarks/accuracy.py
	$(BIN)/python benchmarks/runtimes.py

# Run either again after an interruption, and it resumes.
starter-ships: .venv/.dev
	$(BIN)/seamask train solov2-gala-lite "$(SEAMASK_DATA)/ships" --backgrounds "$(SEAMASK_DATA)/backgrounds" \
		--minutes 40 --out runs/ships
	$(BIN)/seamask export runs/ships --name ships --repository model_repository --replace

starter-algae: .venv/.dev
	$(BIN)/seamask train algaemask-lite "$(SEAMASK_DATA)/ships" --minutes 7 --out runs/algaemask-ships
	test -d runs/algae-scenes || $(BIN)/seamask dataset synthesize --count 2000 --val-count 120 --out runs/algae-scenes
	$(BIN)/seamask train algaemask-lite runs/algae-scenes --from runs/algaemask-ships --minutes 36 --out runs/algae
	$(BIN)/seamask export runs/algae --name algae --repository model_repository --replace

# Pins what .venv holds now.
constraints:
	$(BIN)/pip list --format=freeze --exclude seamask --exclude pip --exclude setuptools > constraints.txt

# Each of these files records that the extra of its name is installed.
.venv/.serve .venv/.dev: .venv/.%: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable ".[$*]"
	touch $@
