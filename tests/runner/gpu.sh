# tests/run --gpu. It fetches nothing, so it works on a machine with no network.

launcher=${MPIEXEC:-mpiexec}
if has "${launcher%% *}"; then use_mpi "$launcher"; else unset MPIEXEC; fi
exec "$PYTHON" tests/runner/gpu.py "$@"
