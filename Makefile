# Real agents and benchmark peers are installed here, never globally.
TOOLS ?= $(CURDIR)/.tools
AGENT_PATH := $(TOOLS)/agents/node_modules/.bin:$(TOOLS)/bin
PYTHON_BIN := $(TOOLS)/python/bin

WINDOWS := x86_64-pc-windows-gnu
MACOS := aarch64-apple-darwin
need-target = @rustup target list --installed | grep -qx $(1) || rustup target add $(1)

.PHONY: build setup demo lint lint-platforms test test-agents test-windows fuzz bench dist

build: setup
	cargo build --release --locked

setup:
	$(call need-target,wasm32-wasip2)

demo: setup
	cargo build --locked
	@log=$$(mktemp) && trap 'rm -f $$log' EXIT && set -x && \
	cargo run -q -- cli --cli demo --prompt "hello demo:slow" --stream --log $$log && \
	cargo run -q -- replay --log $$log --filter plugin_load,spawn,tool,exit,classify

lint: setup $(TOOLS)/bin/componentize-py
	@cargo clippy --version >/dev/null 2>&1 && cargo fmt --version >/dev/null 2>&1 || rustup component add clippy rustfmt
	cargo fmt --all --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked -p launcher --test agents -- -D warnings
	cargo clippy --locked --workspace --exclude launcher --target wasm32-wasip2 -- -D warnings
	cargo fmt --check --manifest-path tests/fuzz/Cargo.toml
	CUSTOM_LIBFUZZER_PATH=./libunused.a cargo clippy --locked --manifest-path tests/fuzz/Cargo.toml --target-dir $${CARGO_TARGET_DIR:-target} -- -D warnings
	$(PYTHON_BIN)/ruff check --no-cache examples
	$(PYTHON_BIN)/ruff format --no-cache --check examples
	rm -rf $(TOOLS)/bindings
	$(PYTHON_BIN)/componentize-py -d wit -w every-role bindings $(TOOLS)/bindings
	MYPYPATH=$(TOOLS)/bindings $(PYTHON_BIN)/mypy --strict --follow-imports=silent --cache-dir=/dev/null examples/claude-json

# Nothing is linked for macOS, so its C parts need no compiler.
lint-platforms: setup
	$(call need-target,$(WINDOWS))
	$(call need-target,$(MACOS))
	cargo clippy --locked -p launcher --target $(WINDOWS) --lib --test product --example fake-program -- -D warnings
	CC_$(subst -,_,$(MACOS))=true AR_$(subst -,_,$(MACOS))=true cargo clippy --locked -p launcher --target $(MACOS) -- -D warnings

test: setup
	cargo test --locked

# Cargo runs outside the closed network, and only the test binary inside it.
test-agents: setup $(TOOLS)/agents/installed $(addprefix $(TOOLS)/bin/,aider codex-acp kimi pi-acp sdk-python componentize-py)
	PATH="$(AGENT_PATH):$$PATH" cargo --config 'target."cfg(unix)".runner = ["$(CURDIR)/scripts/offline"]' \
		test --locked -p launcher --test agents -- $(ONLY)

test-windows: setup
	$(call need-target,$(WINDOWS))
	cargo build --locked -p launcher --target $(WINDOWS) --example fake-program
	cargo --config 'target.$(WINDOWS).runner = ["$(CURDIR)/scripts/wine"]' \
		test --locked -p launcher --target $(WINDOWS) --lib --test product -- $(ONLY)

fuzz:
	tests/fuzz/run $(or $(SECONDS),180) $(ONLY)

bench: setup $(TOOLS)/peers/installed
	@PATH="$(TOOLS)/peers/bin:$(TOOLS)/peers/npm/node_modules/.bin:$$PATH" cargo bench --locked -p launcher --bench peers -- $(ONLY)

# One archive: the binary, its licence, completions and man page.
dist: build
	@target=$${CARGO_TARGET_DIR:-target} && binary=$$target/release/launcher && \
	name=$$($$binary --version | tr ' ' -)-$$(uname -m)-$$(uname -s | tr A-Z a-z) && folder=$$target/dist/$$name && \
	rm -rf $$folder && mkdir -p $$folder/completions && cp $$binary LICENSE README.md CHANGELOG.md $$folder && \
	for shell in bash zsh fish; do $$binary completions $$shell > $$folder/completions/launcher.$$shell || exit; done && \
	$$binary completions --man > $$folder/launcher.1 && \
	tar -C $$target/dist -czf $$folder.tar.gz $$name && echo $$folder.tar.gz

$(TOOLS)/agents/installed: tests/agents/package.json
	mkdir -p $(@D)
	cp $< $(@D)
	cd $(@D) && npm install --no-audit --no-fund
	touch $@

# These agents refuse an older Node, so they get one of their own.
$(TOOLS)/node22/installed: tests/agents/node22-package.json
	@command -v micromamba >/dev/null || { echo "Node 22 comes from conda-forge: install micromamba" >&2; exit 1; }
	rm -rf $(@D)
	micromamba create -q -y -p $(@D) -c conda-forge nodejs=22
	mkdir -p $(@D)/agents $(TOOLS)/bin
	cp $< $(@D)/agents/package.json
	cd $(@D)/agents && PATH="$(@D)/bin:$$PATH" npm install --no-audit --no-fund --ignore-scripts
	touch $@

$(addprefix $(TOOLS)/bin/,codex-acp kimi pi-acp): $(TOOLS)/node22/installed
	printf '#!/bin/sh\nPATH="%s:$$PATH" exec %s "$$@"\n' "$(<D)/agents/node_modules/.bin:$(<D)/bin" $(@F) > $@ && chmod +x $@

# A Python environment of its own for each list of requirements.
.PRECIOUS: $(TOOLS)/%/venv-installed
$(TOOLS)/%/venv-installed: tests/agents/%-requirements.txt
	python3 -m venv $(@D)
	$(@D)/bin/pip install -q -r $<
	mkdir -p $(TOOLS)/bin
	touch $@

$(TOOLS)/bin/aider: $(TOOLS)/aider/venv-installed
	printf '#!/bin/sh\nexec "%s" "$$@"\n' "$(<D)/bin/aider" > $@ && chmod +x $@

$(TOOLS)/bin/componentize-py: $(TOOLS)/python/venv-installed
	ln -sf $(PYTHON_BIN)/componentize-py $@

$(TOOLS)/bin/sdk-python: $(TOOLS)/sdks/venv-installed
	printf '#!/bin/sh\nexec "%s" "$$@"\n' "$(<D)/bin/python" > $@ && chmod +x $@

$(TOOLS)/peers/installed:
	@command -v micromamba >/dev/null || { echo "the peers come from conda-forge: install micromamba" >&2; exit 1; }
	rm -rf $(@D)
	micromamba create -q -y -p $(@D) -c conda-forge aichat tmux jq hyperfine nodejs=22 bubblewrap socat ripgrep
	PATH="$(@D)/bin:$$PATH" npm install --no-audit --no-fund --prefix $(@D)/npm acpx @anthropic-ai/sandbox-runtime
	touch $@
