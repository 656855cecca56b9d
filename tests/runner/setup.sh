# What tests/run needs before it can test: an environment, an MPI, the package and the stand-in.

say() { printf '\n== [%d:%02d] %s\n' $((SECONDS / 60)) $((SECONDS % 60)) "$*"; }

has() { command -v "$1" >/dev/null; }

with_cuda() { [[ ${HASHLAYER_CUDA:-1} != 0 ]]; }

# Installs those of the Debian packages that are missing. Fails where it may not.
apt_install() {
    has apt-get || return 1
    local package missing=()
    for package in "$@"; do
        dpkg-query -Wf '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || { echo "only root can install: ${missing[*]}"; return 1; }
    say "installing ${missing[*]}"
    apt-get update -qq &&
        DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends \
            "${missing[@]}" >/dev/null
}

# Points mpi4py at the library that belongs to a launcher: a machine may have several.
use_mpi() {
    export MPIEXEC=$1
    # One from a wheel, conda or a module comes first in mpi4py's own search.
    [[ $(command -v "${MPIEXEC%% *}") == /usr/bin/* ]] || return 0
    local version library
    version=$($MPIEXEC --version 2>&1 || true)
    if [[ $version =~ Open\ MPI|OpenRTE ]]; then
        export MPI4PY_MPIABI=openmpi
    elif [[ $version =~ HYDRA ]]; then
        export MPI4PY_MPIABI=mpich
        # Debian's MPICH lacks the common name of its own ABI, which mpi4py's wheel asks for.
        library=$(/sbin/ldconfig -p | awk '$1 == "libmpich.so.12" { path = $NF } END { print path }')
        if [[ $library ]]; then
            mkdir -p "$WORK/mpich"
            ln -sf "$library" "$WORK/mpich/libmpi.so.12"
            export LD_LIBRARY_PATH=$WORK/mpich${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
            cc -shared -fPIC -O2 tests/runner/yield.c -o "$WORK/mpich/yield.so" -ldl
            export LD_PRELOAD=${LD_PRELOAD:+$LD_PRELOAD }$WORK/mpich/yield.so
        fi
    fi
}

find_mpi() {
    [[ ${MPIEXEC:-} ]] || has mpiexec || apt_install openmpi-bin || pip install -q mpich
    use_mpi "${MPIEXEC:-mpiexec}"
}

# Changes whenever what is built from these files would.
fingerprint() {
    {
        find "$@" -type f ! -name '*.pyc' ! -name '*.so' ! -path '*.egg-info/*' -print0 |
            sort -z | xargs -0 sha256sum
        env | grep -E '^(HASHLAYER_|NVCC_|(CC|CXX|CFLAGS|CPPFLAGS|LDFLAGS)=)' | sort || true
        python -VV
        ${CC:-cc} --version
        if has nvcc; then nvcc --version; fi
    } | sha256sum
}

# build_wheel PYTHON FOLDER [PIP ARGUMENTS] builds from a copy of the sources, so that builds with
# different flags can run at once. The copy keeps its compiled files for the next build.
build_wheel() {
    local python=$1 folder=$2
    shift 2
    mkdir -p "$folder/source"
    find "$folder" -mindepth 1 -maxdepth 1 ! -name source -exec rm -rf {} +
    find "$folder/source" -mindepth 1 -maxdepth 1 ! -name build -exec rm -rf {} +
    tar -c --exclude='*.so' --exclude=__pycache__ --exclude='*.egg-info' \
        pyproject.toml setup.py README.md MANIFEST.in csrc cuda python | tar -xC "$folder/source"
    "$python" -m pip wheel -q --no-deps -w "$folder" "$@" "$folder/source"
}

prepare() {
    say "environment"
    [[ -x $WORK/env/bin/pip ]] || "$PYTHON" -m venv "$WORK/env"
    export PATH=$WORK/env/bin:$PATH
    pip install -q -r tests/requirements.txt
    if with_cuda && ! has nvcc; then # the stand-in needs cuda.h
        (cd cuda && python -Bc 'import nvcc; print(*nvcc.WHEELS)') | xargs pip install -q
    fi
    find_mpi

    local now
    now=$(fingerprint pyproject.toml setup.py csrc cuda python)
    if [[ $now != "$(cat "$WORK/env/built" 2>/dev/null)" ]]; then
        say "building"
        HASHLAYER_CFLAGS="-Werror ${HASHLAYER_CFLAGS:-}" build_wheel python "$WORK/wheel"
        pip install -q --force-reinstall --no-deps "$WORK"/wheel/*.whl
        echo "$now" >"$WORK/env/built"
    fi
    if with_cuda; then
        now=$(fingerprint tests/standin)
        if [[ $now != "$(cat "$WORK/standin/built" 2>/dev/null)" ]]; then
            python tests/standin/build.py "$WORK/standin"
            echo "$now" >"$WORK/standin/built"
        fi
        export LD_LIBRARY_PATH=$WORK/standin${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    fi
    say "testing"
}

run_pytest() {
    local options=(-q -p no:cacheprovider --timeout=600)
    if with_cuda; then options+=(--need-gpu); fi
    python -m pytest "${options[@]}" "$@"
}
