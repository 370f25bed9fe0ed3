# shellcheck shell=bash
# Shared by the build and test scripts: the cache, and ways to fetch tools.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export VACANCY_CACHE=${VACANCY_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/vacancy}
cache=$VACANCY_CACHE
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$cache/target}
mkdir -p "$cache"

say() { printf '== %s\n' "$*" >&2; }

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Postfix, mounts and systemd-nspawn need root. Cargo gives it to the test programs only.
run_tests_as_root() {
    [ "$(id -u)" = 0 ] || export "CARGO_TARGET_$(rustc --print host-tuple | tr 'a-z-' 'A-Z_')_RUNNER=sudo -E"
}

# Installs those of the named Debian packages that are missing.
need_packages() {
    local package missing=()
    for package; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    command -v apt-get >/dev/null || die "needs these Debian packages or their equivalents: ${missing[*]}"
    say "installing ${missing[*]}"
    as_root apt-get update -qq >&2
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# cached NAME KEY COMMAND...: runs COMMAND in an empty $cache/NAME unless it was last made for KEY.
cached() {
    local dir=$cache/$1 key
    key=$(cksum <<<"$2")
    shift 2
    mkdir -p "$(dirname "$dir")"
    (
        flock 9
        [ "$(cat "$dir.key" 2>/dev/null)" = "$key" ] && [ -d "$dir" ] && exit
        say "making $dir"
        rm -rf "$dir" "$dir.key"
        mkdir "$dir"
        cd "$dir" || exit
        "$@" >&2 9>&-
        echo "$key" >"$dir.key"
    ) 9>"$dir.lock"
}

# need_venv NAME REQUIREMENT...: a Python environment at $cache/NAME.
need_venv() { cached "$1" "$*" make_venv "${@:2}"; }

make_venv() {
    python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
    python3 -m venv .
    bin/pip install --quiet "$@"
}

# need_armel NAME PACKAGE...: armel packages and their dependencies, unpacked at $cache/NAME.
need_armel() { cached "$1" "$*" unpack_armel "${@:2}"; }

# Apt keeps its state in a scratch folder, so the host never learns of a second architecture.
unpack_armel() {
    local state deb
    state=$(mktemp -d)
    mkdir -p "$state/lists/partial" "$state/archives/partial"
    touch "$state/status"
    local apt=(apt-get -qq -o APT::Architecture=armel -o APT::Architectures=armel
        -o "Dir::State::lists=$state/lists" -o "Dir::State::status=$state/status"
        -o "Dir::Cache=$state" -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update
    "${apt[@]}" install -y --download-only --no-install-recommends "$@"
    mkdir -p var/lib/dpkg/info var/lib/dpkg/updates
    for deb in "$state"/archives/*.deb; do
        dpkg -x "$deb" .
        # So that dpkg, run inside this tree, can check a package's dependencies.
        { dpkg -f "$deb" && printf 'Status: install ok installed\n\n'; } >>var/lib/dpkg/status
    done
    rm -rf "$state"
}

crate_version() { sed -n '0,/^version = /s/^version = "\(.*\)"/\1/p' "$root/Cargo.toml"; }
