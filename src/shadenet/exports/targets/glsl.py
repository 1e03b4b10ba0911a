"""GLSL, for Vulkan, OpenGL, OpenGL ES 3.0 and Godot."""

from typing import ClassVar

from shadenet.exports.options import Options
from shadenet.exports.resources import Kind, Resource
from shadenet.exports.targets.target import Target, Variable

MATRIX_EXTENSIONS = [
    "#extension GL_KHR_cooperative_matrix : require",
    "#extension GL_KHR_memory_scope_semantics : require",
    "#extension GL_KHR_shader_subgroup_basic : require",
    "#pragma use_vulkan_memory_model",
]
_MATRIX_DIRECTIVES = [
    "#version 450",
    *MATRIX_EXTENSIONS,
    "#extension GL_EXT_control_flow_attributes : require",
    "#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require",
]
_VECTOR_DIRECTIVES = [
    "#version 460",
    "#extension GL_NV_cooperative_vector : require",
    "#extension GL_EXT_control_flow_attributes : require",
    "#extension GL_EXT_shader_explicit_arithmetic_types : require",
]
_FLOAT_ATOMICS = "#extension GL_EXT_shader_atomic_float : require"
_ARRAYS = {
    Kind.INPUTS: ("readonly buffer", "float"),
    Kind.OUTPUTS: ("buffer", "float"),
    Kind.INPUT_WORDS: ("readonly buffer", "uint"),
    Kind.OUTPUT_WORDS: ("buffer", "uint"),
    Kind.ATOMIC_WORDS: ("buffer", "uint"),
    Kind.INPUT_QUADS: ("readonly buffer", "uvec4"),
    Kind.OUTPUT_QUADS: ("buffer", "uvec4"),
}
_HALVES = "half", "half4"


class Glsl(Target):
    """One text serves Vulkan, OpenGL and OpenGL ES. Macros in `preludes/language.glsl.j2` hide the differences."""

    language = "glsl"
    include_suffix = "glsl"
    entry_suffix = "comp"
    has_sampler_objects = False
    types: ClassVar = (
        {name: name for name in ("void", "bool", "int", "uint", "float")}
        | {f"float{count}": f"vec{count}" for count in (2, 3, 4)}
        | {f"uint{count}": f"uvec{count}" for count in (2, 3, 4)}
        | {"Base": "uint", "half": "$half", "half4": "$half4"}
    )
    hints: ClassVar = {"LOOP": "", "UNROLL": "", "UNROLL_MATRICES": "[[unroll]] "}
    _half_precision = "$MEDIUM"

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        half = self.type("half")
        self.calls |= {
            "uint_array": "uint[]({all})",
            "asfloat": "uintBitsToFloat",
            "asuint": "floatBitsToUint",
            "saturate": "clamp({0}, 0.0f, 1.0f)",
            "saturate_halves": f"clamp({{0}}, {half}(0.0), {half}(1.0))",
            "to_halves": self.type("half4"),
            "pack_bytes": "packUnorm4x8",
            "pack_halves": "packHalf2x16",
            "unpack_halves": "unpackHalf2x16",
            "load_word": "$data[({0} >> 4u) + ({1} >> 2u)][{1} & 3u]",
            "load_quad": "$data[({0} >> 4u) + {1}]",
            "read_quad": "{0}[{1}]",
            "write_quad": "{0}[{1}] = {2}",
            "atomic_load": "{0}[{1}]",
            "atomic_store": "{0}[{1}] = {2}",
            "atomic_max": "atomicMax({0}[{1}], {2})",
            "atomic_add": "atomicAdd({0}[{1}], {2})",
            "atomic_fetch_add": "{0} = atomicAdd({1}[{2}], {3})",
            "load_texel": "texelFetch($data, ivec2(int({1}), int({2})), 0)",
            "load_fact": "$facts[{0}]",
            "load_weights": "$numbers[{0}]",
            "load_low_halves": "$four_halves($numbers[{0}].xy)",
            "load_high_halves": "$four_halves($numbers[{0}].zw)",
            "sample_gradients": "textureGrad",
            "sample_level": "textureLod",
            "store_texel": "imageStore({0}, ivec3({1}, {2}, {3}), {4})",
            "get_length": "{1} = uint({0}.length())",
            "get_size": "{1} = uvec2(imageSize({0}).xy)",
            "ddx": "dFdx",
            "ddy": "dFdy",
            "barrier": "barrier()",
            "thread_number": "gl_LocalInvocationIndex",
            "subgroup_number": "gl_SubgroupID",
            "subgroup_count": "gl_NumSubgroups",
            "matrix_load_rows": "coopMatLoad({0}, {1}, {2}, {3}, gl_CooperativeMatrixLayoutRowMajor)",
            "matrix_load_columns": "coopMatLoad({0}, {1}, {2}, {3}, gl_CooperativeMatrixLayoutColumnMajor)",
            "matrix_store_rows": "coopMatStore({0}, {1}, {2}, {3}, gl_CooperativeMatrixLayoutRowMajor)",
            "matrix_multiply_add": "coopMatMulAdd",
            "matrix_zeros": "$SUMS(0.0f)",
        }
        if options.per_thread:
            self.calls["load_word"] = "$scalars[({0} >> 2u) + {1}]"

    def variable(self, each: Variable) -> str:
        """Return a declaration. A float16 one also gets its precision qualifier."""
        declared = super().variable(each)
        return f"{self._half_precision} {declared}" if each.type in _HALVES else declared

    def kernel(self, width: int, height: int = 1) -> tuple[str, set[str]]:
        """Return the opening of `main`, and the names that it defines."""
        layout = f"layout(local_size_x = {width}, local_size_y = {height}) in;"
        return f"{layout}\nvoid main() {{\n    uvec3 id = gl_GlobalInvocationID;", {"id"}

    def resource(self, each: Resource) -> str:
        """Return the declaration of a buffer, a texture or an image."""
        name, binding = f"${each.name}", f"$BINDING({each.binding})"
        match each.kind:
            case Kind.BUFFER:
                return f"layout(std430, {binding}) restrict readonly buffer $Buffer {{ uvec4 {name}[]; }};"
            case kind if kind in _ARRAYS:
                access, element = _ARRAYS[kind]
                return f"layout(std430, {binding}) {access} {name}_buffer {{ {element} {name}[]; }};"
            case Kind.IMAGE:
                return f"layout({each.details['format']}, {binding}) writeonly uniform image2DArray {name};"
            case Kind.UNIFORMS:
                row = "uvec4" if self.options.precision == "fp16" else "vec4"
                members = f"vec4 $facts[{each.details['facts']}]; {row} $numbers[{each.details['numbers']}];"
                return self._bound_if_possible(each, f"layout(std140) uniform {name} {{ {members} }};")
        sampler = "usampler2D" if each.kind == Kind.WORD_TEXTURE else "sampler2D"
        return self._bound_if_possible(each, f"uniform highp {sampler} {name};")

    def _bound_if_possible(self, each: Resource, declaration: str) -> str:
        """OpenGL ES 3.0 has no binding qualifier, so there the host binds the resource by its name."""
        return f"#ifdef $HAS_BINDINGS\nlayout($BINDING({each.binding}))\n#endif\n{declaration}"

    def directives(self) -> list[str]:
        """Return the `#version` line, and the extensions that matrix hardware needs."""
        if self.options.per_thread:
            return [*_VECTOR_DIRECTIVES, _FLOAT_ATOMICS] if self.options.train else _VECTOR_DIRECTIVES
        if self.options.tiles:
            return _MATRIX_DIRECTIVES
        return [
            "#version 450" if self.options.computes_in_halves or self.options.precision == "int8" else "#version 430"
        ]


class Godot(Glsl):
    """Godot's shading language, which is close to GLSL ES 3.0."""

    include_suffix = "gdshaderinc"
    types: ClassVar = Glsl.types | {"half": "float", "half4": "vec4"}
    _half_precision = "mediump"

    def number(self, text: str) -> str:
        """Return a literal that Godot's parser takes."""
        # Godot's parser takes no suffix on a hexadecimal literal.
        return f"{int(text.removesuffix('u'), 16)}u" if text.startswith("0x") else text

    def resource(self, each: Resource) -> str:
        """Return the declaration of the data texture, which must not be filtered."""
        return f"uniform sampler2D ${each.name} : filter_nearest, repeat_disable;"
