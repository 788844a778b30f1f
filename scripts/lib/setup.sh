# shellcheck shell=bash
# Sourced by the other scripts: installs what is missing, and builds. Writes to standard error only.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

# A need is "DEBIAN-PACKAGE KIND NAME": the package that gives a command, a pkg-config module, a
# header, a Python module or a file. What is there counts, however it was installed.
build_needs=(
    "gcc command cc"
    "g++ command g++"
    "libc6-dev header stdio.h"
    "cmake command cmake"
    "ninja-build command ninja"
    "pkg-config command pkg-config"
    "libopenblas-pthread-dev module openblas"
    "libsleef-dev module sleef"
    "libjansson-dev module jansson"
    "zlib1g-dev module zlib"
    "libzip-dev module libzip"
    "libpcre2-dev module libpcre2-8"
    "libcsv-dev header csv.h"
    "libcriterion-dev module criterion"
    "python3-dev module python3"
)
# shellcheck disable=SC2034 # for the scripts that source this
mpi_needs=("libopenmpi-dev module ompi-c" "openmpi-bin command mpirun")
# shellcheck disable=SC2034 # for the scripts that source this
abi_need="abigail-tools command abidiff"
data_folder=${TENON_FASHION_MNIST:-/usr/share/datasets/fashion-mnist}
# shellcheck disable=SC2034 # for the scripts that source this
data_need="dataset-fashion-mnist file $data_folder/train-images-idx3-ubyte"

fail() {
    echo "${0##*/}: $*" >&2
    exit 2
}

is_present() {
    local kind=$1 name=$2
    case $kind in
    command) command -v "$name" ;;
    module) pkg-config --exists "$name" ;;
    header) cc -E -include "$name" -x c /dev/null ;;
    python) python3 -c 'import sys; __import__(sys.argv[1])' "$name" ;;
    file) [[ -e $name || -e $name.gz ]] ;;
    esac >/dev/null 2>&1
}

missing_packages() {
    local need package kind name
    for need in "$@"; do
        read -r package kind name <<<"$need"
        is_present "$kind" "$name" || echo "$package"
    done
}

# require NEED...: installs those that are missing, or lists them and exits.
require() {
    local missing apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]})) || return 0
    is_present command apt-get ||
        fail "install what your system has for these Debian packages: ${missing[*]}"
    if ((EUID != 0)); then
        is_present command sudo || fail "run this as root first: apt-get install ${missing[*]}"
        apt=(sudo "${apt[@]}")
    fi
    echo "Installing ${missing[*]}" >&2
    # One unreachable source fails the update, though the others may have all that is needed.
    "${apt[@]}" update >&2 || true
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2 ||
        fail "could not install ${missing[*]}"
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]} == 0)) || fail "installed, but still not found: ${missing[*]}"
}

# python_environment FOLDER REQUIREMENTS: makes a virtual environment, unless it is up to date.
python_environment() {
    local folder=$1 requirements=$2
    cmp -s "$requirements" "$folder/requirements.txt" && return
    require "python3-venv python ensurepip"
    echo "Installing $requirements into $folder" >&2
    python3 -m venv "$folder" >&2
    "$folder/bin/python" -m pip install --quiet --disable-pip-version-check -r "$requirements" >&2
    cp "$requirements" "$folder/requirements.txt"
}

# configure PRESET [CMAKE-OPTION]...
configure() {
    require "${build_needs[@]}"
    (cd "$root" && cmake --preset "$1" -DTENON_FASHION_MNIST="$data_folder" "${@:2}") >&2
}

# build PRESET [TARGET]...
build() {
    (cd "$root" && cmake --build --preset "$1" ${2:+--target "${@:2}"}) >&2
}
