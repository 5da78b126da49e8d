# With a ROS install sourced, .venv builds on it. Without one, ROS comes from wheels.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready-$(or $(ROS_DISTRO),wheels)
export ROS_AUTOMATIC_DISCOVERY_RANGE := LOCALHOST

.PHONY: demo test lint setup

demo: setup
	$(BIN)/uw-perception demo $(if $(SOURCE),"$$SOURCE")

test: lint
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: $(READY)

$(READY): setup.py uw_perception/dependencies.py uw_perception/media/bags/definitions.py $(wildcard tools/*.*)
	$(PYTHON) -m venv $(if $(ROS_DISTRO),--system-site-packages) $(if $(filter-out $@,$(wildcard .venv/ready-*)),--clear) .venv
	touch .venv/COLCON_IGNORE
	$(BIN)/python -m uw_perception.dependencies -q -e . -r tools/requirements-dev.txt $(if $(ROS_DISTRO),,-r tools/requirements-ros.txt)
	$(BIN)/python tools/generate_messages.py
	touch $@
