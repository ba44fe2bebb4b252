# Node, Python and their pinned packages, for tests/interop/run and tests/clients/run. Each sets $here first.

root=$(cd "$here/../.." && pwd)
tools=$root/target/interop
mkdir -p "$tools"

fail() {
    echo "${here##*/}: $1" >&2
    exit 1
}

find_docket() {
    DOCKET_BIN=${DOCKET_BIN:-$root/target/release/docket}
    [[ -x $DOCKET_BIN ]] || fail "no binary at $DOCKET_BIN: run make, or set DOCKET_BIN"
    [[ $DOCKET_BIN == /* ]] || DOCKET_BIN=$PWD/$DOCKET_BIN
    export DOCKET_BIN
}

# The conformance suite and its dependencies need Node 22.18.
node_is_new_enough() {
    node -e 'const [major, minor] = process.versions.node.split(".").map(Number);
             process.exit(major > 22 || (major === 22 && minor >= 18) ? 0 : 1)' 2>/dev/null
}

find_node() {
    node_is_new_enough && return
    if [[ ! -x $tools/node/bin/node ]]; then
        command -v micromamba >/dev/null || fail "needs Node 22.18 or newer on PATH, or micromamba to install it"
        micromamba create --quiet --yes --prefix "$tools/node" --override-channels --channel conda-forge nodejs=24
    fi
    PATH=$tools/node/bin:$PATH
}

# Each install keeps a copy of the pins it was made from, and is redone when they change.
# Only the packages that are named run their install scripts.
install_node_packages() {
    cmp -s package-lock.json node_modules/.installed && return
    npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
    (($# == 0)) || npm rebuild --loglevel=error "$@"
    cp package-lock.json node_modules/.installed
}

install_python_packages() {
    local pins=$root/tests/interop/requirements.txt
    cmp -s "$pins" "$tools/venv/.installed" && return
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || fail "needs Python 3.11 or newer as python3"
    python3 -m venv --clear "$tools/venv"
    "$tools/venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$pins"
    cp "$pins" "$tools/venv/.installed"
}
