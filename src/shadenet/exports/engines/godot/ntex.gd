@tool
extends RefCounted
## The header of an .ntex file, checked. Use nothing else of it while `fault` is set.
##
## The checks bound every loop, array and allocation of the add-on. They do not prove that the offsets of latents are
## right, so its shaders clamp every read.

const Schema := preload("schema.gd")

const START_BYTES := 4 * Schema.FIXED_WORDS_V1
const _CONTRADICTION := "is damaged: the tables in its header contradict each other"

## What is wrong, as the end of a sentence that starts with the file's name.
var fault := ""
## The whole file. After inflating, it is only the header.
var bytes: PackedByteArray
var is_download := false
## The header's words by name. A download file has only those of Schema.DOWNLOAD_HEADER, and no tables.
var header := {}
## For each table, its rows. A row has its columns by name.
var tables := {}
## The header's JSON.
var names := {}


static func starts_realtime(start: PackedByteArray) -> bool:
	if start.size() < START_BYTES or start.decode_u32(4 * Schema.HEADER.features) & Schema.DEFLATED:
		return false
	return start.decode_u32(4 * Schema.HEADER.codec) == Schema.CODEC_REALTIME


## `length` is that of the whole file, if `start` is only its header.
func _init(start: PackedByteArray, length := start.size()) -> void:
	bytes = start
	fault = _read_fixed_words(length)
	if not fault and not is_download and not (_read_tables() and _maps_are_sound() and _network_is_sound()):
		fault = _CONTRADICTION


## Sets `fault` if a section is damaged. The tiles of a download file are checked as they are inflated.
func check_sums() -> void:
	if fault or is_download:
		return
	for section: Dictionary in tables.sections:
		if _crc(bytes.slice(4 * section.start, 4 * (section.start + section.words))) != section.checksum:
			fault = "is damaged: a section does not match its checksum"


func size(level := 0) -> Vector2i:
	return mip_size(Vector2i(header.width, header.height), level)


static func mip_size(largest: Vector2i, mip: int) -> Vector2i:
	return Vector2i(maxi(largest.x >> mip, 1), maxi(largest.y >> mip, 1))


static func full_chain(largest: Vector2i) -> int:
	return String.num_int64(maxi(largest.x, largest.y), 2).length()


## The bytes of a latent texture's mips, from the start of its section.
static func latent_bytes(texture: Dictionary) -> int:
	var blocks := 0
	for mip: int in texture.mips:
		var texels := mip_size(Vector2i(texture.width, texture.height), mip)
		blocks += ((texels.x + 3) >> 2) * ((texels.y + 3) >> 2)
	return blocks * (8 if texture.format == Schema.FORMAT_BC1 else 16)


static func latent_channels(texture: Dictionary) -> int:
	return 3 if texture.format == Schema.FORMAT_BC1 else 4


## The rows and columns of a layer's matrix are padded.
static func padded(count: int) -> int:
	return ceili(float(count) / Schema.TILE) * Schema.TILE


# Godot offers CRC-32 only as the end of a gzip stream.
static func _crc(data: PackedByteArray) -> int:
	var stream := data.compress(FileAccess.COMPRESSION_GZIP)
	return stream.decode_u32(stream.size() - 8) if data else 0


func _word(index: int) -> int:
	return bytes.decode_u32(4 * index) if 4 * index + 4 <= bytes.size() else 0


func _read_fixed_words(length: int) -> String:
	var upgrade := "Upgrade shadenet, and run `shadenet godot-addon` again"
	if _word(Schema.HEADER.magic) != Schema.MAGIC:
		return "is not an .ntex file"
	var version := _word(Schema.HEADER.version)
	if version > Schema.VERSION:
		return "has format version %d, and this add-on reads up to %d. %s" % [version, Schema.VERSION, upgrade]
	if _word(Schema.HEADER.features) & ~(Schema.KNOWN_FEATURES | Schema.DOWNLOAD_FEATURES):
		return "needs features that this add-on lacks. " + upgrade
	is_download = _word(Schema.HEADER.features) & Schema.DEFLATED != 0
	var places: Dictionary = Schema.DOWNLOAD_HEADER if is_download else Schema.HEADER
	for name: String in places:
		header[name] = _word(places[name]) if version > 1 or places[name] < Schema.FIXED_WORDS_V1 else 0
	if 4 * header.file_words != length:
		return "is damaged: it has %d bytes, and its header gives %d" % [length, 4 * header.file_words]
	var summed := bytes.slice(0, 4 * mini(header.header_words, Schema.MAX_HEADER_WORDS))
	var is_whole: bool = summed.size() == 4 * header.header_words and header.header_words > Schema.HEADER.checksum
	if is_whole:
		summed.encode_u32(4 * Schema.HEADER.checksum, 0)
	if not is_whole or _crc(summed) != header.checksum:
		return "is damaged: its header does not match its checksum"
	if is_download:
		return "" if _download_is_sound() else _CONTRADICTION
	if header.codec >= Schema.CODEC_COUNT or header.weight_type > Schema.WEIGHT_TYPE_INT8 or header.activation > Schema.ACTIVATION_HARDGELU:
		return "needs a codec that this add-on lacks. " + upgrade
	return ""


func _download_is_sound() -> bool:
	var most_words := mini(Schema.DOWNLOAD_MAX_WORDS, header.file_words * Schema.DOWNLOAD_MAX_EXPANSION)
	return (
		_within(header.inflated_words, Schema.FIXED_WORDS_V1, most_words)
		and _within(header.plan_words, 1, Schema.DOWNLOAD_MAX_PLAN_WORDS)
		and header.tiles * Schema.DOWNLOAD_TILE_WORDS < header.plan_words
	)


func _read_tables() -> bool:
	for table: String in Schema.TABLES:
		var columns: Array = Schema.TABLES[table]
		var at: int = header[table + "_start"]
		var count: int = header[table + "_rows"]
		if count > (Schema.MAX_PLANES if table == "planes" else Schema.MAX_ROWS) or at + count * columns.size() > header.header_words:
			return false
		tables[table] = []
		for number in count:
			var row := {}
			for column: String in columns:
				row[column] = bytes.decode_float(4 * at) if column in Schema.FLOAT_COLUMNS else _word(at)
				at += 1
			tables[table].append(row)
	var json := JSON.new()
	var text := bytes.slice(0, 4 * header.header_words).slice(4 * header.names_start).slice(0, header.names_bytes)
	if json.parse(text.get_string_from_ascii()) != OK or json.data is not Dictionary:
		return false
	names = json.data
	return names.get("straight", []) is Array and tables.sections.all(func(each): return each.start + each.words <= header.file_words)


func _maps_are_sound() -> bool:
	if not (_within(header.width, 1, Schema.MAX_SIZE) and _within(header.height, 1, Schema.MAX_SIZE)):
		return false
	for map: Dictionary in tables.maps:
		if not (_within(map.width, 1, header.width) and _within(map.height, 1, header.height)):
			return false
	for channel: Dictionary in tables.channels:
		if channel.map >= tables.maps.size() or (channel.output != Schema.NONE and channel.output >= header.outputs):
			return false
		if not is_finite(channel.low + channel.high + channel.knee + channel.cutoff):
			return false
	return _within(tables.levels.size(), 1, full_chain(size())) and not tables.channels.is_empty() and header.outputs <= Schema.MAX_OUTPUTS


func _network_is_sound() -> bool:
	var realtime: bool = header.codec == Schema.CODEC_REALTIME
	if header.decoded_levels == 0 and not realtime:
		return tables.layers.is_empty()
	var inputs := _latent_inputs() if realtime else _grid_inputs()
	var hidden := Schema.MAX_REALTIME_HIDDEN_LAYERS if realtime else Schema.MAX_HIDDEN_LAYERS
	if not _within(inputs, 1, Schema.MAX_INPUTS) or not _within(tables.layers.size(), 1, hidden + 1):
		return false
	var int8: bool = header.weight_type == Schema.WEIGHT_TYPE_INT8
	if int8 and realtime:
		return false
	for layer: Dictionary in tables.layers:
		if layer.inputs != inputs or not _within(layer.outputs, 1, Schema.MAX_REALTIME_WIDTH if realtime else Schema.MAX_INPUTS):
			return false
		var rows := padded(layer.outputs)
		var weights_end: int = 4 * layer.weights + (1 if int8 else 2) * rows * padded(inputs)
		if not _holds(layer.section, weights_end) or not _holds(layer.section, 4 * layer.biases + (4 if int8 else 2) * rows):
			return false
		inputs = layer.outputs
	return inputs == header.outputs


# These two return the number of the network's inputs, or 0 if their table is unsound.
func _grid_inputs() -> int:
	if not _within(header.grids_per_stage, 1, mini(Schema.MAX_GRIDS, tables.grids.size())):
		return 0
	var inputs := Schema.POSITION_FEATURES + Schema.LEVEL_FEATURES
	for grid: Dictionary in tables.grids.slice(0, header.grids_per_stage):
		if not (_within(grid.features, 1, Schema.MAX_GRID_FEATURES) and _within(grid.scale, 1, Schema.MAX_SCALE) and grid.bits > 0):
			return 0
		# A small file must not claim a size that would take minutes to decode.
		if header.width * header.height * grid.features * grid.bits > 32 * header.file_words * grid.scale * grid.scale:
			return 0
		inputs += grid.features * (1 if grid.gains == Schema.NONE else 4)
	return inputs


func _latent_inputs() -> int:
	var inputs := 0
	for texture: Dictionary in tables.textures:
		if not (_within(texture.width, 1, Schema.MAX_SIZE) and _within(texture.height, 1, Schema.MAX_SIZE)):
			return 0
		if texture.format not in [Schema.FORMAT_BC1, Schema.FORMAT_BC7] or texture.mips not in [1, full_chain(Vector2i(texture.width, texture.height))]:
			return 0
		if not _holds(texture.section, latent_bytes(texture)):
			return 0
		inputs += latent_channels(texture)
	return inputs if tables.textures.size() <= Schema.MAX_TEXTURES else 0


func _holds(section: int, length: int) -> bool:
	return section < tables.sections.size() and length <= 4 * tables.sections[section].words


static func _within(value: int, least: int, most: int) -> bool:
	return least <= value and value <= most
