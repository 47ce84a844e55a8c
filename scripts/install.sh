#!/usr/bin/env bash
# Usage: install.sh prepare|install|uninstall TARGET_DIR
# The Makefile sets the variables. `prepare` is part of the build, so that `install` needs no Rust.
set -euo pipefail
cd "$(dirname "$0")/.."
made=$2/release/share
module=$MODULE_DIR/${COLDGATE_MODULE##*/}

# each_file COMMAND: runs COMMAND MODE SOURCE DESTINATION for all that is installed.
each_file() {
    local file
    "$1" 644 "$COLDGATE_MODULE" "$module"
    "$1" 755 "$COLDGATE" "$PREFIX/bin/coldgate"
    "$1" 644 "$made/coldgate.1" "$PREFIX/share/man/man1/coldgate.1"
    "$1" 644 "$made/coldgate.bash" "$PREFIX/share/bash-completion/completions/coldgate"
    "$1" 644 "$made/coldgate.zsh" "$PREFIX/share/zsh/site-functions/_coldgate"
    "$1" 644 "$made/coldgate.fish" "$PREFIX/share/fish/vendor_completions.d/coldgate.fish"
    "$1" 644 "$made/copyright" "$DOC_DIR/copyright"
    "$1" 644 "$made/COPYRIGHT-library.html" "$DOC_DIR/COPYRIGHT-library.html"
    for file in SECURITY.md docs/*.* docs/*/*; do "$1" 644 "$file" "$DOC_DIR/${file#docs/}"; done
    for file in nginx-conf/*.conf; do "$1" 644 "$file" "$DOC_DIR/examples/${file##*/}"; done
    for file in monitoring/{alerts.yml,dashboard.json}; do "$1" 644 "$file" "$DOC_DIR/$file"; done
}

check_built() {
    [ -f "$2" ] || { echo "$2 is missing. Run 'make build' first, as the owner of that directory." >&2; exit 1; }
}

# install(1) makes a new file. Writing into the old one would crash an nginx that has it loaded.
put() { install -D -m "$1" "$2" "$DESTDIR$3"; }

remove() { rm -f "$DESTDIR$3"; }

case $1 in
prepare)
    [ "$made/copyright" -nt "$COLDGATE" ] && [ "$made/copyright" -nt Cargo.lock ] && [ -s "$made/coldgate.fish" ] &&
        [ "$made/copyright" -nt scripts/make-notices.pl ] && [ "$made/copyright" -nt LICENSE ] && exit 0
    mkdir -p "$made"
    "$COLDGATE" manual >"$made/coldgate.1"
    for shell in bash zsh fish; do "$COLDGATE" completions "$shell" >"$made/coldgate.$shell"; done
    # Distributions' builds of Rust keep this file elsewhere, or leave it out.
    rust_notices=$(rustc --print sysroot)/share/doc/rust/COPYRIGHT-library.html
    if [ -f "$rust_notices" ]; then
        cat "$rust_notices"
    else
        echo "<p>See the notices of $(rustc -V), at https://github.com/rust-lang/rust/blob/HEAD/COPYRIGHT</p>"
    fi >"$made/COPYRIGHT-library.html"
    scripts/make-notices.pl >"$made/copyright.new"
    mv "$made/copyright.new" "$made/copyright"
    ;;
install)
    each_file check_built
    each_file put
    echo "Installed. Put this at the top of nginx.conf, and restart nginx:"
    echo "    load_module \"$module\";"
    ;;
uninstall)
    each_file remove
    [ ! -d "$DESTDIR$DOC_DIR" ] ||
        rmdir --ignore-fail-on-non-empty "$DESTDIR$DOC_DIR"/{examples,monitoring,pictures,} 2>/dev/null || true
    ;;
esac
