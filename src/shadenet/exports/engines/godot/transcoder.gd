@tool
extends RefCounted
## Decodes a compact or a download file to compressed images, in compute shaders, a band of rows at a time.

const Gpu := preload("gpu.gd")
const Ntex := preload("ntex.gd")
const Schema := preload("schema.gd")
const Shaders := preload("shaders.gd")
const Part := preload("surface.gd").Part

# A band is small enough for a phone's memory, and for the time that a driver gives one dispatch.
const _BAND_FLOATS := 1 << 24
const _BAND_MULTIPLY_ADDS := 1 << 32
const _BAND_TEXELS := 1 << 19
const _JOB_BYTES := 512
const _FORMATS := {
	BC4 = Image.FORMAT_RGTC_R,
	BC5 = Image.FORMAT_RGTC_RG,
	BC6H = Image.FORMAT_BPTC_RGBFU,
	BC7 = Image.FORMAT_BPTC_RGBA,
	ASTC_4x4 = Image.FORMAT_ASTC_4x4,
	RGBA8 = Image.FORMAT_RGBA8,
	RGBA16F = Image.FORMAT_RGBAH,
}


## An image in the making.
class Target:
	var format: String
	var recipe: PackedByteArray
	var bytes: PackedByteArray

	func rows(texels: int) -> int:
		return ceili(float(texels) / Shaders.FORMATS[format].side)

	func row_bytes(texels: int) -> int:
		return rows(texels) * Shaders.FORMATS[format].bytes


var fault := ""
## The compact file, which a download file has been inflated to.
var file: Ntex

var _gpu: Gpu
var _data: RID


func _init(gpu: Gpu, saved: Ntex) -> void:
	_gpu = gpu
	file = saved
	_data = gpu.buffer(saved.bytes.size(), saved.bytes)
	if saved.is_download:
		_inflate()
	for each: String in [gpu.fault, fault, file.fault]:
		if each:
			fault = each
			return
	if file.is_download or file.header.codec != Schema.CODEC_COMPACT:
		fault = "is damaged: it does not inflate to a compact file"
	elif saved.is_download and saved.header.features & Schema.MAKES_MIPS:
		_make_mips()


## The compression that this device samples: "bcn", "astc" or "none".
static func best_family() -> String:
	if RenderingServer.has_os_feature("bptc"):
		return "bcn"
	return "astc" if RenderingServer.has_os_feature("astc") else "none"


## Returns an Image for each of the parts of a surface. It is incomplete if the GPU has a fault.
func images(parts: Dictionary, family: String) -> Dictionary:
	var by_size := {}
	for use: String in parts:
		var size := _size(parts[use])
		# Some graphics APIs take only whole blocks.
		var format := _format(use, parts[use], "none" if size.x % 4 or size.y % 4 else family)
		by_size.get_or_add(size, {})[use] = _target(use, parts[use], format)
	var band := _band_texels()
	var job := _gpu.buffer(_JOB_BYTES)
	var staged := _gpu.buffer(4 * file.tables.channels.size() * band)
	var output := _gpu.buffer(8 * parts.size() * band + 4)
	var stage := _gpu.kernel(_sized(Shaders.STAGE), {0: _data, 1: job, 2: staged})
	var encode := _gpu.kernel(Shaders.ENCODE[family], {1: job, 2: staged, 3: output})
	var made := {}
	for size: Vector2i in by_size:
		var targets: Array = by_size[size].values()
		var first := _first_level(size)
		var has_mips: bool = file.tables.levels.size() - first >= Ntex.full_chain(size)
		for mip in Ntex.full_chain(size) if has_mips else 1:
			var whole := Ntex.mip_size(size, mip)
			var step := floori(band / 4.0 / maxi(whole.x, 4)) * 4
			for y in range(0, whole.y, step):
				var rectangle := Rect2i(0, y, whole.x, mini(step, whole.y - y))
				_gpu.write(job, _job(first + mip, whole, rectangle, targets))
				_gpu.launch(stage, ceili(float(whole.x) / Shaders.STAGE_WIDTH), rectangle.size.y)
				_gpu.launch(encode, ceili(whole.x / 32.0), ceili(rectangle.size.y / 32.0), targets.size())
				_collect(output, rectangle.size, targets)
		for use: String in {} if _gpu.fault else by_size[size]:
			var target: Target = by_size[size][use]
			made[use] = Image.create_from_data(size.x, size.y, has_mips, _FORMATS[target.format], target.bytes)
	return made


func _inflate() -> void:
	var length: int = 4 * file.header.inflated_words
	var groups := ceili(float(file.header.tiles) / Shaders.INFLATE_THREADS)
	var work := _gpu.buffer(4 * (Shaders.INFLATE_FIXED_WORDS + groups * Shaders.INFLATE_GROUP_WORDS))
	var buffers := {0: _data, 1: _gpu.buffer(4 * file.header.plan_words), 2: work, 3: _gpu.buffer(length)}
	_gpu.launch(_gpu.kernel(Shaders.INFLATE.prepare, buffers), 1)
	var tiles := _gpu.kernel(Shaders.INFLATE.tiles, buffers)
	for row in Schema.DOWNLOAD_MAX_TILE_SIDE:
		_gpu.launch(tiles, maxi(groups, 1))
		_gpu.finish()
	_data = buffers[3]
	if _gpu.read(work, 0, 4).count(0) != 4:
		fault = "is damaged: it cannot be inflated"
	file = Ntex.new(_gpu.read(_data, 0, mini(length, 4 * Schema.MAX_HEADER_WORDS)), length)


func _make_mips() -> void:
	var record_bytes: int = file.header.record_bytes
	var sections: Array = file.tables.sections
	var levels: Array = file.tables.levels
	var is_raw := func(row: Dictionary) -> bool: return row.section < sections.size()
	if file.header.decoded_levels > 1 or record_bytes < 1 or record_bytes > 2 * Schema.MAX_OUTPUTS or not levels.all(is_raw):
		fault = "is damaged: its mips cannot be made"
		return
	# Each texel decodes four others.
	var groups := ceili(_band_texels() / 4.0 / Shaders.MIPS_GROUP_TEXELS)
	var band := groups * Shaders.MIPS_GROUP_TEXELS
	var job := _gpu.buffer(8)
	var records := _gpu.buffer(band * record_bytes)
	var kernel := _gpu.kernel(_sized(Shaders.MIPS), {0: _data, 1: job, 2: records})
	for level in range(1, levels.size()):
		var texels := file.size(level).x * file.size(level).y
		var start: int = 4 * (sections[levels[level].section].start + levels[level].start)
		if start + texels * record_bytes > 4 * file.header.file_words:
			fault = "is damaged: its mips cannot be made"
			return
		for first in range(0, texels, band):
			var count := mini(band, texels - first)
			_gpu.write(job, PackedInt32Array([level, first]).to_byte_array())
			_gpu.launch(kernel, ceili(float(count) / Shaders.MIPS_GROUP_TEXELS))
			_gpu.copy(records, _data, start + first * record_bytes, 4 * ceili(count * record_bytes / 4.0))
			_gpu.finish()


# An image is as large as the largest of its maps.
func _size(part: Part) -> Vector2i:
	var size := Vector2i.ONE
	for channel: int in part.sources():
		var map: Dictionary = file.tables.maps[file.tables.channels[channel].map]
		size = size.max(Vector2i(map.width, map.height))
	return size


func _first_level(size: Vector2i) -> int:
	var level: int = file.tables.levels.size() - 1
	while file.size(level).x < size.x or file.size(level).y < size.y:
		level -= 1
	return level


func _format(use: String, part: Part, family: String) -> String:
	if part.is_bright:
		return "BC6H" if family == "bcn" and part.channels[3] == Schema.NONE else "RGBA16F"
	if family == "bcn":
		return {normal = "BC5", height = "BC4"}.get(use, "BC7")
	return "ASTC_4x4" if family == "astc" else "RGBA8"


func _target(use: String, part: Part, format: String) -> Target:
	var steps := Shaders.STEPS.TO_SRGB if part.is_linear and not part.is_bright else 0
	if use == "normal":
		steps = Shaders.STEPS.UNIT_XY | (Shaders.STEPS.REBUILD_Z if part.channels[2] == Schema.NONE else 0)
	var target := Target.new()
	target.format = format
	target.recipe = PackedInt32Array([Shaders.FORMATS[format].code, steps, part.divisor] + part.channels).to_byte_array()
	target.recipe += PackedFloat32Array(part.scales + part.offsets).to_byte_array()
	return target


func _band_texels() -> int:
	var multiply_adds := 1
	for layer: Dictionary in file.tables.layers:
		multiply_adds += layer.inputs * layer.outputs
	var size := file.size().max(Vector2i(4, 4))
	var limits := [_BAND_TEXELS, _BAND_FLOATS / float(file.tables.channels.size()), _BAND_MULTIPLY_ADDS / float(multiply_adds), size.x * (size.y + 3)]
	return maxi(int(limits.min()), 4 * size.x)


# One shader serves every file whose layers and channels fit its arrays.
func _sized(code: String) -> String:
	var widest := Schema.MAX_OUTPUTS
	for layer: Dictionary in file.tables.layers:
		widest = maxi(widest, maxi(layer.inputs, layer.outputs))
	var channels := Ntex.padded(file.tables.channels.size())
	return code.replace("%channels%", str(channels)).replace("%blocks%", str(Ntex.padded(widest) >> 3))


# The targets' bands lie one after another in the output.
func _job(level: int, whole: Vector2i, rectangle: Rect2i, targets: Array) -> PackedByteArray:
	var size := rectangle.size
	var bytes := PackedInt32Array([level, whole.x, whole.y, rectangle.position.x, rectangle.position.y, size.x, size.y]).to_byte_array()
	var start := 0
	for target: Target in targets:
		var pitch := target.row_bytes(size.x) >> 2
		bytes += PackedInt32Array([start, pitch]).to_byte_array() + target.recipe
		start += pitch * target.rows(size.y)
	return bytes


func _collect(output: RID, size: Vector2i, targets: Array) -> void:
	var start := 0
	for target: Target in targets:
		var length := target.row_bytes(size.x) * target.rows(size.y)
		target.bytes.append_array(_gpu.read(output, start, length))
		start += length
