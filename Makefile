# Everything builds in the release profile, so that wasmtime compiles once.
WASM_TARGET := wasm32-wasip2
DOCKET := target/release/docket
COMPONENTS := cargo build --locked --target $(WASM_TARGET) --profile component
EXAMPLES := no-markers no-secrets qa-stage tests-beside-source
# cargo-component's usual target would import a file system, which Docket refuses.
BARE_TARGET := wasm32-unknown-unknown
TOOLS := target/interop
OTHER_PLATFORMS := x86_64-pc-windows-gnu aarch64-apple-darwin

add-target = rustup target list --installed | grep -qx $(1) || rustup target add $(1)

.PHONY: all build examples component install run demo embedded test lint interop clients bench chaos fuzz other-platforms package dist docs wasm-target

all: build examples

build: wasm-target
	cargo build --locked --release -p docket-mcp

examples: wasm-target
	$(COMPONENTS) $(EXAMPLES:%=-p %)
	@mkdir -p target/examples
	@$(foreach name,$(EXAMPLES),cp target/$(WASM_TARGET)/component/$(subst -,_,$(name)).wasm target/examples/$(name).wasm &&) true

# The core as cargo-component builds it. The binary embeds plain cargo's build.
# cargo-component wants its usual target installed, whichever it builds for.
component: $(TOOLS)/bin/cargo-component
	@$(call add-target,$(BARE_TARGET))
	@$(call add-target,wasm32-wasip1)
	$< component build --locked --target $(BARE_TARGET) --profile component -p docket-core
	cp target/$(BARE_TARGET)/component/docket_core.wasm target/docket-core.wasm

$(TOOLS)/bin/cargo-component:
	cargo install cargo-component --version 0.21.1 --debug --locked --root $(TOOLS)

install: wasm-target
	cargo install --locked --path host

run: build
	$(DOCKET) serve

demo: build
	$(DOCKET) demo --no-serve

# Runs the example that embeds the engine. With the binary's package, the dependencies keep their features
# and are not compiled again.
embedded: wasm-target
	cargo build --locked --release -p docket-mcp -p docket-engine --example review
	target/release/examples/review

test: all embedded
	$(COMPONENTS) -p faulty-policy -p faulty-rule --lib --examples
	cargo test --locked --release -p docket-tests

lint: wasm-target
	cargo fmt --all --check
	cargo clippy --locked --release --workspace --all-targets -- -D warnings
	tests/interop/run lint

interop: build component
	tests/interop/run

# The real Claude Code, Codex, Gemini CLI and Copilot CLI, against a scripted model. For example: make clients ARGS="-k codex"
clients: build
	tests/clients/run $(ARGS)

# For example: make bench ARGS="writes --url http://127.0.0.1:8321/mcp"
# The 20-minute soak runs only when named: make bench ARGS=soak
bench: build
	cargo run --locked --release -p docket-bench -- $(ARGS)

chaos: build
	cargo run --locked --release -p docket-tests --bin chaos

# Seconds for each of the two targets.
FUZZ_SECONDS := 600
fuzz: fuzz-diff fuzz-arguments

fuzz-%: $(TOOLS)/bin/cargo-fuzz
	@mkdir -p target/fuzz/$*
	$< run --sanitizer none --fuzz-dir tests/fuzz $* target/fuzz/$* tests/fuzz/seeds/$* -- \
		-max_total_time=$(FUZZ_SECONDS) -timeout=5 -artifact_prefix=target/fuzz/$*-

$(TOOLS)/bin/cargo-fuzz:
	cargo install cargo-fuzz --debug --locked --root $(TOOLS)

# Checks the Rust alone. `true` stands in for the C cross-compilers, whose output a check never links.
other-platforms: wasm-target
	@$(foreach target,$(OTHER_PLATFORMS),($(call add-target,$(target))) &&) true
	TARGET_CC=true TARGET_AR=true cargo clippy --locked --release -p docket-mcp -p docket-engine -p docket-search \
		$(OTHER_PLATFORMS:%=--target %) -- -D warnings

# The source of the last commit with the compiled policy, in target/package.
package: wasm-target
	$(COMPONENTS) -p docket-core
	scripts/package target/$(WASM_TARGET)/component/docket_core.wasm

# The binary for this machine with its manual, in target/dist.
dist: build
	name=$$($(DOCKET) --version | tr ' ' -)-$$(rustc --print host-tuple) && rm -rf target/dist && mkdir -p target/dist/$$name && \
		cp -R $(DOCKET) README.md CHANGELOG.md LICENSE-* docs wit target/dist/$$name && tar -C target/dist -czf target/dist/$$name.tar.gz $$name

docs: build
	$(DOCKET) tools > docs/tools.md

wasm-target:
	@$(call add-target,$(WASM_TARGET))
