@tool
extends RefCounted
## A device for compute shaders, with what has been made on it. It serves only the thread that made it.
## After a fault every call does nothing, so a caller need only look at `fault` when it wants a result.

var fault := ""

static var _compiled := {}
var _device := RenderingServer.create_local_rendering_device()
var _made: Array[RID] = []


func _init() -> void:
	if _device == null:
		fault = "needs compute shaders, which this renderer lacks. In the Import dock, set Decode to At Import"


func close() -> void:
	_made.reverse()
	for each in _made:
		_device.free_rid(each)
	if _device:
		_device.free()


## A storage buffer that holds `bytes`, or else zeros.
func buffer(length: int, bytes := PackedByteArray()) -> RID:
	var made := _kept(RID() if fault else _device.storage_buffer_create(length, bytes))
	if not fault and bytes.is_empty():
		_device.buffer_clear(made, 0, length)
	return made


func write(target: RID, bytes: PackedByteArray) -> void:
	if not fault:
		_device.buffer_update(target, 0, bytes.size(), bytes)


func copy(source: RID, target: RID, start: int, length: int) -> void:
	if not fault:
		_device.buffer_copy(source, target, 0, start, length)


## Waits for the launches so far. It returns no bytes after a fault.
func read(source: RID, start: int, length: int) -> PackedByteArray:
	return PackedByteArray() if fault else _device.buffer_get_data(source, start, length)


## A GLSL compute shader, with a buffer for each of its bindings.
func kernel(code: String, buffers: Dictionary) -> Array[RID]:
	if fault:
		return []
	if not _compiled.has(code):
		var source := RDShaderSource.new()
		source.source_compute = code
		_compiled[code] = _device.shader_compile_spirv_from_source(source)
	var shader := _kept(_device.shader_create_from_spirv(_compiled[code]))
	if fault:
		return []
	var uniforms: Array[RDUniform] = []
	for binding: int in buffers:
		var uniform := RDUniform.new()
		uniform.uniform_type = RenderingDevice.UNIFORM_TYPE_STORAGE_BUFFER
		uniform.binding = binding
		uniform.add_id(buffers[binding])
		uniforms.append(uniform)
	return [_kept(_device.compute_pipeline_create(shader)), _kept(_device.uniform_set_create(uniforms, shader, 0))]


func launch(pipeline_and_set: Array[RID], x: int, y := 1, z := 1) -> void:
	if fault:
		return
	var list := _device.compute_list_begin()
	_device.compute_list_bind_compute_pipeline(list, pipeline_and_set[0])
	_device.compute_list_bind_uniform_set(list, pipeline_and_set[1], 0)
	_device.compute_list_dispatch(list, x, y, z)
	_device.compute_list_end()


## Runs the launches so far, and waits for them.
func finish() -> void:
	if not fault:
		_device.submit()
		_device.sync()


func _kept(made: RID) -> RID:
	if made.is_valid():
		_made.append(made)
	elif not fault:
		fault = "cannot be decoded on this GPU. In the Import dock, set Decode to At Import"
	return made
