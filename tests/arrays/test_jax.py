"""Real JAX, on the CPU. It starts threads and takes its settings at import, so it runs apart."""

import pytest

from support import run_script

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def outcomes():
    pytest.importorskip("jaxlib")
    script = """
        import jax, jax.numpy as jnp
        from jax.sharding import Mesh, NamedSharding, PartitionSpec

        def report(name, call, source=None):
            try:
                result = call()
                right = np.array_equal(result, hl.reference.uniform_hash(np.asarray(source)))
                kind = isinstance(result, jax.Array) and result.devices() == source.devices()
                print(name, right, kind, result.dtype)
            except (TypeError, ValueError) as error:
                print(name, type(error).__name__, error)

        x = jax.device_put(jnp.arange(12.0).reshape(3, 4), jax.devices()[1])
        report("float32", lambda: hl.uniform_hash(x), x)
        report("layer", lambda: hl.UniformHash()(x.T), x.T)
        report("empty", lambda: hl.uniform_hash(x[:0]), x[:0])
        report("out", lambda: hl.uniform_hash(x, out=x))
        report("traced", lambda: jax.jit(hl.uniform_hash)(x))
        report("key", lambda: hl.uniform_hash(jax.random.key(0)))
        spread = NamedSharding(Mesh(jax.devices(), "i"), PartitionSpec(None, "i"))
        report("spread", lambda: hl.uniform_hash(jax.device_put(x, spread)))
        jax.config.update("jax_enable_x64", True)
        wide = jnp.arange(3.0)
        report("float64", lambda: hl.uniform_hash(wide), wide)
        jax.config.update("jax_enable_x64", False)
        report("narrowed", lambda: hl.uniform_hash(wide))
    """
    env = {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": "--xla_force_host_platform_device_count=2"}
    return dict(line.split(" ", 1) for line in run_script(script, env=env).splitlines())


@pytest.mark.parametrize("case", ["float32", "layer", "empty", "float64"])
def test_arrays_give_arrays_on_their_device(outcomes, case):
    assert outcomes[case] == f"True True {'float64' if case == 'float64' else 'float32'}"


@pytest.mark.parametrize(
    ("case", "start"),
    [
        ("narrowed", "TypeError the result is float64, which JAX would narrow to float32"),
        ("out", "TypeError out cannot be a JAX array"),
        ("traced", "TypeError a traced JAX array"),
        ("key", "TypeError expected a JAX array of numbers"),
        ("spread", "ValueError the JAX array is spread over 2 devices"),
    ],
)
def test_what_is_refused(outcomes, case, start):
    assert outcomes[case].startswith(start)
