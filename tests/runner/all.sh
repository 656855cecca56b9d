# tests/run --all. Each stage is a function; two run at a time, the longest first.

STAGES=(sanitizers project heavy databases newest_python lint suite other_mpi oldest_numpy trino mysql)
QUICK=(-m "not heavy and not mpi" --ignore=tests/project --ignore=tests/ids/test_{arrow,frames,pandas}.py)

stage_suite() { run_pytest -m "not heavy"; }

stage_heavy() { run_pytest --heavy -m heavy --ignore=tests/{project,sql}; }

stage_databases() { run_pytest --heavy -m heavy tests/sql -k "not (test_engines and (trino or mysql))"; }

# test_engine_from_conda ENGINE runs the cases that all engines share on conda-forge's ENGINE-server.
test_engine_from_conda() {
    if ! has micromamba; then
        echo "skipped: micromamba, which fetches $1, is not installed"
        return
    fi
    [[ -d $WORK/$1 ]] || micromamba create -qyp "$WORK/$1" -c conda-forge "$1-server"
    export "${1^^}_PREFIX=$WORK/$1"
    run_pytest --heavy tests/sql/test_engines.py -k "$1"
}

stage_trino() { pip install -q trino; test_engine_from_conda trino; }

stage_mysql() { test_engine_from_conda mysql; }

# Packages, notebooks, fuzzers, aarch64 and the stubs.
stage_project() {
    WHEEL=$(echo "$WORK"/wheel/*.whl) run_pytest --heavy -m heavy tests/project
}

stage_other_mpi() {
    if [[ ${MPI4PY_MPIABI:-} == mpich ]]; then use_mpi mpiexec.openmpi; else use_mpi mpiexec.mpich; fi
    python -c 'from mpi4py import MPI; print(MPI.get_vendor())'
    run_pytest -m "mpi and not heavy"
}

stage_lint() {
    local sources flags file
    ruff check .
    ruff format --check .
    mypy
    mapfile -t sources < <(find csrc cuda tests -regex '.*\.\(c\|h\|cu\|cuh\|cpp\|hpp\)')
    clang-format --dry-run -Werror "${sources[@]}"
    flags=(-std=c11 -D_GNU_SOURCE -Icsrc -DHL_FATBIN='""' -DHL_ARCHITECTURES=90 -DHL_TOOLKIT_VERSION=0
        -isystem "$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')"
        -isystem "$(python -c 'import numpy; print(numpy.get_include())')"
        -idirafter "$(cd cuda && python -Bc 'import nvcc; print(nvcc.include_dir())')")
    if [[ $(uname -m) == x86_64 ]]; then flags+=(-march=skylake-avx512); fi
    for file in $(find csrc -name '*.c'); do
        [[ $(uname -m) == x86_64 || $file != */avx*.c ]] || continue
        clang-tidy --quiet "$file" -- "${flags[@]}" 2> >(grep -v ' generated\.$' >&2)
    done
}

stage_sanitizers() {
    local flags="-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-wrapv"
    HASHLAYER_CFLAGS=$flags HASHLAYER_CUDA_ARCHS=90 build_wheel python "$WORK/sanitized"
    pip install -q --no-deps --target "$WORK/sanitized/site" "$WORK"/sanitized/*.whl
    export PYTHONPATH=$WORK/sanitized/site PYTHONMALLOC=malloc
    # Python never frees everything; the tests marked `memory` look for leaks instead.
    export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1
    LD_PRELOAD="$(cc -print-file-name=libasan.so) $(cc -print-file-name=libstdc++.so) ${LD_PRELOAD:-}"
    export LD_PRELOAD
    run_pytest -m "not memory and not heavy" --capture=sys --ignore=tests/{project,cli/test_commands.py}
    run_pytest -m "not memory" --heavy --capture=sys tests/ids/test_{arrow,pandas}.py
}

stage_oldest_numpy() {
    if python -c 'import sys; sys.exit(sys.version_info < (3, 13))'; then
        echo "skipped: NumPy 2.0.0 has no wheel for Python 3.13 and later"
        return
    fi
    pip install -q --upgrade --no-deps --target "$WORK/numpy" numpy==2.0.0
    PYTHONPATH=$WORK/numpy run_pytest "${QUICK[@]}"
}

# The newest Python that conda-forge has, without the GIL.
stage_newest_python() {
    if ! has micromamba; then
        echo "skipped: micromamba, which fetches that Python, is not installed"
        return
    fi
    [[ -d $WORK/newest ]] || micromamba create -qyp "$WORK/newest" -c conda-forge python-freethreading pip
    export PATH=$WORK/newest/bin:$PATH
    export PIP_ROOT_USER_ACTION=ignore
    python -VV
    python -m pip install -q -r tests/requirements.txt
    HASHLAYER_CFLAGS=-Werror HASHLAYER_CUDA_ARCHS=90 build_wheel python "$WORK/newest-wheel"
    python -m pip install -q --force-reinstall --no-deps "$WORK"/newest-wheel/*.whl
    python -c 'import sys, hashlayer; assert not sys._is_gil_enabled()'
    run_pytest "${QUICK[@]}"
}

# Prints a stage's output in one piece, and leaves a file to say that it passed.
run_stage() {
    local began=$SECONDS
    set +e
    (set -e; "stage_$1"; touch "$WORK/logs/$1.passed") >"$WORK/logs/$1" 2>&1
    echo "$(say "$1 took $((SECONDS - began)) s"; cat "$WORK/logs/$1")"
}

for stage in "$@"; do
    [[ " ${STAGES[*]} " == *" ${stage#--no-} "* ]] || { echo "the stages are: ${STAGES[*]}"; exit 2; }
done
chosen=()
for stage in "${STAGES[@]}"; do
    if [[ " $* " == *" $stage "* || (${1:---no-} == --no-* && " $* " != *" --no-$stage "*) ]]; then
        chosen+=("$stage")
    fi
done
STAGES=("${chosen[@]}")

packages=(git openmpi-bin mpich clang clang-format clang-tidy libclang-rt-dev qemu-user)
packages+=(postgresql mariadb-server-core default-jre-headless)
if [[ $(uname -m) == x86_64 ]]; then packages+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross); fi
apt_install "${packages[@]}" || echo "going on with the programs that this machine has"
prepare
pip install -q -r tests/requirements-all.txt

rm -rf "$WORK/logs"
mkdir "$WORK/logs"
for stage in "${STAGES[@]}"; do
    while (($(jobs -rp | wc -l) >= 2)); do wait -n || true; done
    run_stage "$stage" &
done
wait
failed=$(for stage in "${STAGES[@]}"; do [[ -e $WORK/logs/$stage.passed ]] || echo "$stage"; done)
say "${failed:+FAILED: }${failed:-every stage passed}"
[[ ! $failed ]]
