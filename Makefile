# make run     build, and start nginx with a demo page  [PORT=] [IMAGES=dir | ORIGIN=url] [RUN_DIR=]
# make build   target/release/ngx_http_coldgate_module.so and target/release/coldgate
# make test    the unit tests, and the suites in t/ against real nginx  [TESTS=t/gate.t]
# make lint    formatting and lints
# make bench   the gate beside bare nginx and Varnish  [BENCH=hits|scale|followers|incident]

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
export PORT ?= 8080
export RUN_DIR ?= $(TARGET)/run
export IMAGES ORIGIN
TESTS ?= t
VENV := $(TARGET)/venv

.PHONY: build run test lint bench headers

# The module is replaced by a rename: overwriting it would crash an nginx that has it loaded.
build: headers
	cargo build --release --locked
	@cmp -s "$(TARGET)/release/libngx_http_coldgate_module.so" "$(COLDGATE_MODULE)" || { \
	    cp "$(TARGET)/release/libngx_http_coldgate_module.so" "$(COLDGATE_MODULE).new" && \
	    mv "$(COLDGATE_MODULE).new" "$(COLDGATE_MODULE)"; }

run: build
	@exec scripts/run.sh

test: build
	@scripts/install-missing.sh test
	@scripts/fetch-test-nginx.sh "$(TARGET)/test-nginx"
	cargo test --release --locked
	prove -j2 -I t/lib -I "$(TARGET)/test-nginx/usr/share/perl5" $(TESTS)

lint: headers
	cargo fmt --all --check
	cargo clippy --release --locked --all-targets -- -D warnings
	@scripts/install-missing.sh lint
	@test -x "$(VENV)/bin/mypy" || { python3 -m venv "$(VENV)" && "$(VENV)/bin/pip" -q install ruff~=0.17.8 mypy~=2.5.0; }
	"$(VENV)/bin/ruff" check --no-cache bench
	"$(VENV)/bin/ruff" format --no-cache --check bench
	"$(VENV)/bin/mypy" --strict --cache-dir "$(VENV)/cache" bench

bench: build
	@scripts/install-missing.sh bench
	python3 bench/gate.py $(BENCH)

headers:
	@scripts/install-missing.sh build
	@scripts/configure-nginx.sh "$(NGINX_SOURCE_DIR)" "$(NGINX_BUILD_DIR)"
