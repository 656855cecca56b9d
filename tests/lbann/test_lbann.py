import contextlib
import itertools
import random
import re
import tracemalloc

import pytest

import hashlayer as hl
from support import load_vectors, run_script
from support.leaks import assert_no_leak

pytest.importorskip("google.protobuf")
pytestmark = pytest.mark.heavy

VECTORS = load_vectors("lbann_proto.json")
MODEL = VECTORS["model"]
TEXT, BINARY = MODEL["text"], bytes.fromhex(MODEL["hex"])
UNIFORM_HASH = bytes.fromhex("c21300")


def linked(name, parents, children, *form):
    layer = hl.UniformHash(*form, name=name)
    layer.parents, layer.children = parents, children
    return layer


EXPECTED = {
    "hash_mp": linked("hash_mp", ["layer5"], ["layer7"], "float64", "model_parallel", "cuda"),
    "layer2": linked("layer2", ["layer1"], ["layer3"]),
}


@pytest.fixture
def read(tmp_path):
    def read_model(content):
        path = tmp_path / "model"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return hl.lbann.read_model(path)

    return read_model


def line_of(text, words):
    return text[: text.index(words)].count("\n") + 1


@pytest.mark.parametrize("case", VECTORS["layers"], ids=lambda c: f"{c['dtype']}-{c['layout']}")
def test_bytes_and_text_are_lbanns(case):
    dtype = {"float": "float32", "double": "float64"}[case["dtype"]]
    layer = linked(case["name"], case["parents"], case["children"], dtype, case["layout"], "gpu")
    assert hl.lbann.to_proto(layer).hex() == case["hex"]
    assert hl.lbann.to_prototext(layer) == case["text"]
    assert hl.lbann.from_proto(bytearray.fromhex(case["hex"])) == layer
    assert hl.lbann.from_prototext(case["text"]) == layer


def test_our_field_numbers_are_lbanns():
    from hashlayer.lbann import _schema

    theirs, types = VECTORS["fields"]["Layer"], VECTORS["oneofs"]["Layer.layer_type"]
    common = {name: n for name, (n, *_) in theirs.items() if n not in types or n == 312}
    assert {field.name: field.number for field in _schema.Layer.DESCRIPTOR.fields} == common
    assert all(number in _schema.LAYER_TYPES for number in types)
    assert {name: n for n, name in enumerate(_schema.DATA_TYPES)} == VECTORS["enums"]["DataType"]


def test_every_form_and_any_name_round_trips():
    names = ['a "b" \\ # {c} <d>\n\r\0', "uniform_hash {}", "é\u2028😀", ""]
    forms = ["float32", "float64"], ["data_parallel", "model_parallel"], ["auto", "cpu", "cuda"]
    for form, name in itertools.product(itertools.product(*forms), names[:3]):
        layer = linked(name, names, names[::-1], *form)
        assert hl.lbann.from_proto(hl.lbann.to_proto(layer)) == layer
        assert hl.lbann.from_prototext(hl.lbann.to_prototext(layer)) == layer


def test_the_number_of_a_gpu_is_not_kept():
    assert hl.lbann.from_proto(hl.lbann.to_proto(hl.UniformHash(device="cuda:3"))).device == "cuda"


def test_omitted_fields_have_defaults():
    for layer in (
        hl.lbann.from_proto(UNIFORM_HASH),
        hl.lbann.from_prototext("uniform_hash {}"),
        hl.lbann.from_prototext(b"datatype: DEFAULT_DATATYPE uniform_hash <>"),
    ):
        assert layer == hl.UniformHash("float32", "data_parallel", "auto", name=layer.name)
        assert re.fullmatch(r"layer\d+", layer.name)


@pytest.mark.parametrize("name", ["FP16", "COMPLEX_FLOAT", "COMPLEX_DOUBLE"])
def test_other_data_types_are_refused_by_name(name, read):
    number = VECTORS["enums"]["DataType"][name]
    for call in (
        lambda: hl.lbann.from_proto(bytes([0x30, number]) + UNIFORM_HASH),
        lambda: hl.lbann.from_prototext(f"datatype: {name} uniform_hash {{}}"),
        lambda: read(TEXT.replace("DOUBLE", name)),
    ):
        with pytest.raises(ValueError, match=f"datatype {name}.*FLOAT or DOUBLE"):
            call()


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        MODEL["text_protoc"],
        BINARY,
        b"\x0a\x00" + BINARY,
        "\n" + TEXT,
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", " # old Mac\r"),
        "\ufeff" + TEXT,
        TEXT.encode("utf-16"),
        b"# caf\xe9\n" + TEXT.encode(),
        TEXT.replace("\n", " # } layer { uniform_hash { \" '\n"),
        TEXT.replace('"GPU"', "'gPu'").replace("model_parallel", "MODEL_Parallel"),
        TEXT.replace("\n", " "),
        TEXT.replace(" {", ": <").replace("}", ">;"),
        TEXT.replace("  }\n  layer {", "  }, {")
        .replace("  layer {", "  layer: [{")
        .replace("  }\n  weights {", "  }]\n  weights {", 1),
        TEXT.replace('"samples"', '"} uniform_hash {"'),
        TEXT.replace("l2_norm2 {", "datatype: BF16 data_type: 3 later_layer {"),
    ],
    ids=itertools.count(),
)
def test_every_spelling_of_a_model_gives_the_same_layers(content, read):
    layers = read(content)
    assert layers == EXPECTED and list(layers) == list(EXPECTED)


def test_a_byte_that_is_not_utf8_is_refused_only_in_our_layers(read):
    assert read(TEXT.encode().replace(b'"samples"', b'"caf\xe9"')) == EXPECTED
    for text in (b'\nname: "caf\xe9" uniform_hash {}', '\nname: "caf\udce9" uniform_hash {}'):
        with pytest.raises(ValueError, match="line 2"):
            hl.lbann.from_prototext(text)


def test_no_other_type_of_layer_is_taken_for_ours(read):
    types = VECTORS["oneofs"]["Layer.layer_type"]
    names = [name for name, (n, *_) in VECTORS["fields"]["Layer"].items() if n in types]
    layers = "".join(f'layer {{ name: "{name}" {name} {{}} }}' for name in names)
    assert list(read(f"model {{ {layers} }}")) == ["uniform_hash"]


def test_lbanns_other_fields_are_passed_over(read):
    extra = 'weights: "w" hint_layer: "h" freeze: true grid_tag { value: 1 }'
    extra += "\nparallel_strategy {\n sample_groups: 2\n}\n"
    assert read(TEXT.replace("uniform_hash {", f"{extra} uniform_hash {{")) == EXPECTED
    assert hl.lbann.from_prototext(f"{extra} uniform_hash {{}}").dtype == "float32"
    with pytest.raises(ValueError, match=r"line 5: .*oops"):
        hl.lbann.from_prototext(f"{extra} oops: 1 uniform_hash {{}}")
    assert hl.lbann.from_proto(b"\x0a\x01h\xb8\x3e\x01" + UNIFORM_HASH).name == "h"  # field 999


@pytest.mark.parametrize("text", ["layer { uniform_hash {} }", "model { layer { relu {} } }"])
def test_a_layer_pasted_with_its_wrapper_is_told_what_to_leave_out(text):
    with pytest.raises(ValueError, match=r'line 2: .* what is inside "layer .* read_model'):
        hl.lbann.from_prototext(f"# from a model file\n{text}")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("datatype: DOUBLE", "data_type: DOUBLE", 'no field "data_type"; did you mean "datatype"'),
        ("datatype: DOUBLE", "datatype: DUBLE", "DUBLE"),
        ("datatype: DOUBLE", "datatype DOUBLE", "Expected"),
        ("datatype: DOUBLE", "datatype: FLOAT datatype: DOUBLE", "multiple"),
        ("uniform_hash {", "uniform_hahs {", 'did you mean "uniform_hash"'),
        ("uniform_hash {", "UniformHash {", 'no field "UniformHash"'),
        ("uniform_hash {", "uniform_hash { seed: 1", "seed"),
        ("uniform_hash {", "relu {} uniform_hash {", 'no field "relu"'),
        ('layer {\n    name: "hash_mp"', 'layr {\n    name: "hash_mp"', 'expected "layer"'),
        ("dims: -1", "dims: =", "="),
        ('"samples"', '"samples', "samples"),
        ("num_epochs: 1", "a {" * 5000, "too deep"),
    ],
    ids=itertools.count(),
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_mistake_names_its_line(old, new, words, end, read):
    with pytest.raises(ValueError, match=f"model: line {line_of(TEXT, old)}: .*{words}"):
        read(TEXT.replace(old, new, 1).replace("\n", end))


@pytest.mark.parametrize(
    "text",
    [
        "model {}\nlayer {\nuniform_hash {} }",
        "model {}\nlayer {\nuniform_hahs {} }",
        "model {} trainer {\nlayer {\nuniform_hash {} } }",
        "model { layer { relu {}\nlayer {\nuniform_hash {} } } }",
        "model { layer { relu {\nuniform_hash {} } } }",
        "model { layer {}\nuniform_hash {} }",
        "model {}\nuniform_hash {}",
    ],
)
def test_a_layer_that_is_out_of_place_is_not_passed_over(text, read):
    with pytest.raises(ValueError, match=r'line 2: a uniform hash layer belongs in "model { layer'):
        read(text)


@pytest.mark.parametrize(
    ("written", "meant"), [("x", "x"), (" ", " "), ("\\\\", "\\"), ('\\303\\251\\"#', 'é"#')]
)
def test_a_long_string_or_blank_takes_a_few_times_its_size(written, meant, read):
    count = 100_000 // len(written)
    name, blank = f'name: "{written * count}"', " " * 50_000
    text = f"model {{ layer {{ {name} {blank} uniform_hash {{}} }} }}".encode()
    read("model {}")  # imports the code
    tracemalloc.start()
    try:
        layers = read(text)
        assert tracemalloc.get_traced_memory()[1] < 10 * len(text)
    finally:
        tracemalloc.stop()
    assert list(layers) == [meant * count]


def test_a_mistake_after_a_long_line_names_its_line(read):
    long = "layer { relu { dims: [-1, 2.5e+3] } } " * 100
    with pytest.raises(ValueError, match=r"line 3: .*="):
        read(f"model {{\n{long}\n{long} dims: = {long}\n}}")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('name: "a"\ndata_type: DOUBLE\nuniform_hash {}', 'line 2: .*no field "data_type"'),
        ('name: "a"\n\nuniform_hash {', "line 3"),
        ('name: "a"', "layer 'a' has no uniform_hash field"),
        ("", "no uniform_hash field"),
        ('data_layout: "block" uniform_hash {}', "'block': expected 'data_parallel' or"),
        ('device_allocation: "tpu" uniform_hash {}', "'tpu': expected 'cpu' or 'gpu'"),
        ("datatype: 77 uniform_hash {}", "datatype 77"),
    ],
)
def test_bad_layer_text(text, words):
    with pytest.raises(ValueError, match=words):
        hl.lbann.from_prototext(text)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "no uniform_hash field"),
        (b"\x0a\x05ab", "truncated"),
        (b"\x0a\x01\xff" + UNIFORM_HASH, "damaged"),
        (b"\x32\x01\x02" + UNIFORM_HASH, "datatype has the wrong wire type"),
        (UNIFORM_HASH + bytes.fromhex("ea0700"), "field 125, which is another type"),
    ],
)
def test_bad_layer_bytes(data, words):
    with pytest.raises(ValueError, match=words):
        hl.lbann.from_proto(data)


def test_bad_models(read, tmp_path):
    assert read("model {}") == read(b"\x12\x00") == {}
    for content, words in (
        ("", "has a `model"),
        (VECTORS["layers"][0]["text"], "from_prototext"),
        (BINARY[:100], "truncated"),
        (TEXT.replace('name: "layer2"', 'name: "hash_mp"'), "two .* named 'hash_mp'"),
    ):
        with pytest.raises(ValueError, match=words):
            read(content)
    with pytest.raises(FileNotFoundError):
        hl.lbann.read_model(tmp_path / "absent")


def test_an_unnamed_layer_takes_nobodys_name(read):
    taken = f"layer{int(hl.UniformHash().name.removeprefix('layer')) + 1}"
    named = f'layer {{ name: "{taken}" datatype: DOUBLE uniform_hash {{}} }}'
    layers = read(f"model {{ layer {{ uniform_hash {{}} }} {named} }}")
    assert len(layers) == 2 and layers[taken].dtype == "float64"


def test_wrong_types():
    subclass = type("Other", (hl.UniformHash,), {})
    for function, value, words in (
        (hl.lbann.to_proto, subclass(), "not a Other"),
        (hl.lbann.to_prototext, "layer", "not a str"),
        (hl.lbann.from_proto, "uniform_hash {}", "from_prototext"),
        (hl.lbann.from_prototext, None, "not NoneType"),
        (hl.lbann.read_model, 3, "PathLike"),
    ):
        with pytest.raises(TypeError, match=words):
            function(value)


def test_it_works_beside_another_schema_of_the_same_names():
    script = """
        from google.protobuf import descriptor_pb2, descriptor_pool
        def declare(file, message):
            proto = descriptor_pb2.FileDescriptorProto(name=file, package="lbann_data")
            proto.message_type.add(name=message)
            descriptor_pool.Default().AddSerializedFile(proto.SerializeToString())
        declare("layers.proto", "Layer")
        data = hl.lbann.to_proto(hl.UniformHash(name="h"))
        declare("lbann.proto", "LbannPB")
        print(hl.lbann.from_proto(data).name)
    """
    for implementation in (None, "python"):
        env = {"PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": implementation}
        assert run_script(script, env=env) == "h"


def test_without_protobuf_the_error_names_the_library():
    script = """
        import sys
        sys.modules["google.protobuf"] = None
        try:
            hl.lbann
        except ImportError as error:
            print(error)
    """
    assert "pip install protobuf" in run_script(script)


def mutations(data, count, seed):
    rng = random.Random(seed)
    for _ in range(count):
        at, length = rng.randrange(len(data)), rng.randrange(1, 9)
        yield rng.choice(
            [
                data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :],
                data[:at] + bytes(rng.choices(b"{}<>[]\"'\\#:,\n\0\xff", k=length)) + data[at:],
                data[:at] + data[at + length :],
                data[:at],
            ]
        )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # protobuf's, at an unknown escape
def test_mutated_layers_give_what_they_say_or_a_value_error():
    """There is no checksum, so a changed name is a name. It must then be in the input."""
    case, accepted = VECTORS["layers"][3], 0
    for parse, original in (
        (hl.lbann.from_proto, bytes.fromhex(case["hex"])),
        (hl.lbann.from_prototext, case["text"].encode()),
    ):
        for data in mutations(original, 1500, 1):
            try:
                layer = parse(data)
            except ValueError:
                continue
            accepted += 1
            assert hl.lbann.from_proto(hl.lbann.to_proto(layer)) == layer
            if parse is hl.lbann.from_proto:
                assert all(name.encode() in data for name in layer.parents + layer.children)
            elif b"#" not in data and b"DOUBLE" in data and b'"model_parallel"' in data:
                assert (layer.dtype, layer.layout) == ("float64", "model_parallel")
    assert 100 < accepted < 1500


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_mutated_text_models_keep_each_untouched_layer_or_raise(read):
    blocks = {n: re.search(rf'layer {{\s*name: "{n}".*?\n  }}', TEXT, re.S)[0] for n in EXPECTED}
    checked = 0
    for data in mutations(TEXT.encode(), 500, 2):
        with contextlib.suppress(ValueError):
            layers = read(data)
            for name, block in blocks.items():
                if f"\n  {block}".encode() in data:
                    assert layers[name] == EXPECTED[name]
                    checked += 1
    assert checked > 50


def test_mutated_binary_models_give_layers_or_a_value_error(read):
    intact = 0
    for data in mutations(BINARY, 1500, 3):
        with contextlib.suppress(ValueError):
            layers = read(data)
            assert all(layer.name == name for name, layer in layers.items())
            intact += layers == EXPECTED
    assert intact > 50


@pytest.mark.memory
def test_nothing_leaks():
    layer = EXPECTED["hash_mp"]
    assert_no_leak(lambda: hl.lbann.from_proto(hl.lbann.to_proto(layer)), layer)
    assert_no_leak(lambda: hl.lbann.from_prototext("oops: 1"), raises=ValueError)
