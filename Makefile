# make run        build, and start nginx with a demo page  [PORT=] [IMAGES=dir | ORIGIN=url] [RUN_DIR=]
# make build      target/release/ngx_http_coldgate_module.so and target/release/coldgate
# make test       the unit tests, and the suites in t/ against real nginx  [TESTS=t/gate.t]
# make lint       formatting and lints
# make bench      the figures of docs/performance.md  [BENCH="transforms --set tune", or BENCH=--help]
# make install    and make uninstall  [PREFIX=/usr/local] [DESTDIR=] [MODULE_DIR=] [DOC_DIR=]
# make deb        and make rpm: a package in target/dist  [PACKAGE_RELEASE=1]
#
# make soak                twenty minutes of traffic and harm  [SOAK=--short, or SOAK=--cap]
# make fuzz                the parsers and the pipeline under libFuzzer  [FUZZ="SECONDS TARGET..."]
# make test-memory         the suites in t/ under AddressSanitizer  [TESTS=]
# make check-licences      cargo deny
# make check-install       install the packages and a clone in scratch places, and serve an image from each
# make check-nginx-build   build by nginx's --add-dynamic-module and --add-module
# make test-versions       the suites in t/ against other versions of nginx  [VERSIONS="1.28 newest"]

# Debian keeps nginx where an ordinary user's PATH does not look.
export PATH := $(PATH):/usr/sbin:/usr/local/sbin
export NGINX_BINARY ?= nginx
export NGINX_SOURCE ?= /usr/share/nginx/src
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))

# These two tell nginx-sys which nginx to bind to.
export NGINX_SOURCE_DIR := $(abspath $(NGINX_SOURCE))
export NGINX_BUILD_DIR := $(TARGET)/nginx

export COLDGATE_MODULE := $(TARGET)/release/ngx_http_coldgate_module.so
export COLDGATE := $(TARGET)/release/coldgate
export COLDGATE_SERVERS := $(TARGET)/servers/bin
export PORT ?= 8080
export RUN_DIR ?= $(TARGET)/run
export IMAGES ORIGIN
TESTS ?= t
VERSIONS ?= 1.28 newest
VENV := $(TARGET)/venv

export PREFIX ?= /usr/local
export MODULE_DIR ?= $(PREFIX)/lib/nginx/modules
export DOC_DIR ?= $(PREFIX)/share/doc/coldgate
export DESTDIR
export PACKAGE_RELEASE ?= 1

.PHONY: build run test lint bench headers install uninstall deb rpm
.PHONY: soak fuzz test-memory check-licences check-install check-nginx-build test-versions

# The module is replaced by a rename: overwriting it would crash an nginx that has it loaded.
# DESTDIR is kept from the codecs' CMake, which would install them under it in the middle of the build.
build: headers
	env -u DESTDIR -u MAKEFLAGS cargo build --release --locked
	@cmp -s "$(TARGET)/release/libngx_http_coldgate_module.so" "$(COLDGATE_MODULE)" || { \
	    cp "$(TARGET)/release/libngx_http_coldgate_module.so" "$(COLDGATE_MODULE).new" && \
	    mv "$(COLDGATE_MODULE).new" "$(COLDGATE_MODULE)"; }
	@scripts/install.sh prepare "$(TARGET)"

run: build
	@exec scripts/run.sh

test: build
	@scripts/install-missing.sh test
	@scripts/fetch-test-nginx.sh "$(TARGET)/test-nginx"
	@scripts/fetch-stores.sh "$(TARGET)/servers"
	cargo test --release --locked
	prove -j2 -I t/lib -I "$(TARGET)/test-nginx/usr/share/perl5" $(TESTS)

# Nothing of fuzz/ is linked here, and its two variables keep the codecs and libFuzzer from being compiled.
lint: headers $(VENV)/ready
	cargo fmt --all --check
	cargo clippy --release --locked --all-targets -- -D warnings
	cd bench/score && cargo fmt --check && cargo clippy --locked --target-dir "$(TARGET)/bench/score" -- -D warnings
	cd fuzz && cargo fmt --check && DOCS_RS=1 CUSTOM_LIBFUZZER_PATH=/dev/null \
	    cargo clippy --locked --target-dir "$(TARGET)/fuzz/lint" -- -D warnings
	"$(VENV)/bin/ruff" check --no-cache bench soak
	"$(VENV)/bin/ruff" format --no-cache --check bench soak
	"$(VENV)/bin/mypy" --strict --cache-dir "$(VENV)/cache" bench
	MYPYPATH=bench "$(VENV)/bin/mypy" --strict --cache-dir "$(VENV)/cache" soak

$(VENV)/ready: soak/requirements.txt Makefile
	@scripts/install-missing.sh python
	python3 -m venv "$(VENV)"
	"$(VENV)/bin/pip" -q install ruff~=0.17.8 mypy~=2.5.0 -r soak/requirements.txt
	@touch "$@"

soak: build $(VENV)/ready
	@scripts/fetch-stores.sh "$(TARGET)/servers"
	PYTHONPATH=bench "$(VENV)/bin/python" soak/main.py $(SOAK)

fuzz: build
	scripts/fuzz.sh $(FUZZ)

test-memory: build
	scripts/test-memory.sh $(TESTS)

bench: build
	@scripts/install-missing.sh bench
	set -f; python3 bench/main.py $(BENCH)

# `sudo make install` takes what the user built: root may have no Rust, and must leave no files in the user's tree.
install: $(shell [ -O "$(TARGET)/release" ] || [ ! -e "$(TARGET)/release" ] && echo build)
	@scripts/install.sh install "$(TARGET)"

uninstall:
	@scripts/install.sh uninstall "$(TARGET)"

deb rpm: build
	@scripts/install-missing.sh $@
	scripts/make-package.sh $@ "$(TARGET)"

# cargo-deny is built here unless it is on PATH. Unoptimised, it builds sooner and is still quick.
check-licences: export PATH := $(PATH):$(TARGET)/tools/bin
check-licences:
	@scripts/install-missing.sh build
	@command -v cargo-deny >/dev/null || CARGO_PROFILE_DEV_DEBUG=false \
	    cargo install --debug --locked --root "$(TARGET)/tools" --target-dir "$(TARGET)/tools/build" cargo-deny@0.19.0
	cargo deny --locked --workspace check licenses sources

check-install: deb rpm
	@scripts/install-missing.sh check-install
	scripts/check-install.sh "$(TARGET)"

check-nginx-build: headers
	scripts/check-nginx-build.sh

test-versions: headers
	for version in $(VERSIONS); do scripts/test-nginx-version.sh "$$version" || exit; done

headers:
	@scripts/install-missing.sh build
	@scripts/configure-nginx.sh "$(NGINX_SOURCE_DIR)" "$(NGINX_BUILD_DIR)"
