# Needs only Python 3.11 or later and a package index. Everything is installed into .venv.

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
PROTOC := $(BIN)/python -m grpc_tools.protoc --plugin=$(BIN)/protoc-gen-mypy
INFERENCE := classifier_service/nearkin_classifier/api/open_inference

# Others' clients, which the tests run. Each has its own environment, as their dependencies clash.
TOOLS := kserve schemathesis tritonclient
REQUIRE_kserve := kserve==0.21.0
REQUIRE_schemathesis := schemathesis==4.32.5
REQUIRE_tritonclient := tritonclient[grpc]==2.76.0

.PHONY: demo up test test-tools lint protos check-protos bench constraints

demo: .venv/.demo  ## a tour of both services, on Iris and MovieLens
	$(BIN)/nearkin demo

up: .venv/.demo  ## run both services and the gateway until Ctrl-C
	$(BIN)/nearkin up

test: .venv/.dev  ## tests on real data run where NEARKIN_TEST_DATA names it
	$(BIN)/pytest -n 3 --dist loadfile

test-tools: $(TOOLS:%=.venv/tools/%/.done) examples/node/node_modules  ## for the tests that otherwise skip

lint: .venv/.dev check-protos
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint
	$(BIN)/buf format --diff --exit-code

protos: .venv/.dev  ## regenerate the Python messages
	$(call generate,.)

check-protos: .venv/.dev  ## fail unless the generated code is current
	rm -rf .venv/generated
	$(call generate,.venv/generated)
	cd .venv/generated && for file in $$(find . -type f); do cmp $$file ../../$$file || exit 1; done

bench: .venv/.dev  ## Nearkin against its peers; `make bench ONLY=serving` runs one benchmark
	$(BIN)/python -m benchmarks $(ONLY)

constraints: .venv/.dev  ## pin the newest versions
	$(BIN)/uv pip compile --quiet --upgrade --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate pyproject.toml --output-file constraints.txt

define generate
	mkdir -p $(1)/client/nearkin/gateway $(1)/$(INFERENCE)
	$(PROTOC) -Iprotos --python_out=$(1)/client --mypy_out=quiet:$(1)/client \
		--include_source_info --descriptor_set_out=$(1)/client/nearkin/gateway/comments.binpb \
		$(sort $(wildcard protos/nearkin/v1/*.proto))
	$(PROTOC) -Iprotos/inference --python_out=$(1)/$(INFERENCE) --mypy_out=quiet:$(1)/$(INFERENCE) \
		open_inference.proto
endef

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Nearkin needs Python 3.11 or later")'
	$(PYTHON) -m venv .venv

.venv/tools/%/.done: Makefile | .venv/.dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) '$(REQUIRE_$*)'
	touch $@

examples/node/node_modules: examples/node/package.json
	cd examples/node && npm install --silent
	touch $@

.venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	touch $@
