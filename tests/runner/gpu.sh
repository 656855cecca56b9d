# tests/run --gpu. Every step runs even if an earlier one fails or hangs, since time on a GPU is dear.

read_architectures='
import ctypes, sys
try:
    driver = ctypes.CDLL("libcuda.so.1")
except OSError as error:
    sys.exit(f"no GPU: {error}")
if hasattr(driver, "standin_fail"):
    sys.exit("no GPU: libcuda.so.1 is the stand-in")
count, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) or not count:
    sys.exit("no GPU: the driver finds none")
for device in range(count.value):
    driver.cuDeviceGetAttribute(ctypes.byref(major), 75, device)
    driver.cuDeviceGetAttribute(ctypes.byref(minor), 76, device)
    print(10 * major.value + minor.value)
'
# compute-sanitizer must start the interpreter itself, and not a wrapper script.
PYTHON=$("$PYTHON" -c 'import sys; print(sys.executable)')
HASHLAYER_CUDA_ARCHS=$("$PYTHON" -c "$read_architectures")
export HASHLAYER_CUDA_ARCHS HASHLAYER_CUDA=1 XLA_PYTHON_CLIENT_PREALLOCATE=false PYTHONUNBUFFERED=1

say "building for" $HASHLAYER_CUDA_ARCHS
build_wheel "$PYTHON" "$WORK/gpu" --no-build-isolation --no-index
"$PYTHON" -m pip install -q --no-index --no-deps --target "$WORK/gpu/site" "$WORK"/gpu/*.whl
export PYTHONPATH=$WORK/gpu/site

failed=()
step() {
    say "$1"
    timeout --foreground --kill-after=10 240 "${@:2}" || failed+=("$1")
}

pytest=("$PYTHON" -m pytest -q -p no:cacheprovider --need-gpu -o faulthandler_timeout=60)
pytest+=(--continue-on-collection-errors)
selection="gpu"
if has "${MPIEXEC:-mpiexec}"; then
    use_mpi "${MPIEXEC:-mpiexec}"
else
    echo "there is no mpiexec, so tests on several ranks are left out"
    selection="gpu and not mpi"
fi

step "demo" "$PYTHON" -m hashlayer
step "tests" "${pytest[@]}" --heavy -m "$selection"
step "all 2^32 float32 inputs" "$PYTHON" -m hashlayer verify --device cuda
# Small cases of every kernel. Some tests provoke the driver's errors on purpose.
step "compute-sanitizer" compute-sanitizer --error-exitcode 1 --report-api-errors no \
    --target-processes application-only "${pytest[@]}" -m "gpu and not mpi and not memory" \
    -k "vectors or view or neighbours or constructor_copies or any_layout or out_is_filled" \
    --ignore=tests/arrays/test_cuda_frameworks.py
for benchmark in tests/benchmarks/gpu_*.py; do
    step "$benchmark" "$PYTHON" "$benchmark"
done

say "${failed[*]:+FAILED: }${failed[*]:-every step passed}"
((${#failed[@]} == 0))
