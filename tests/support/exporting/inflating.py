"""Inflating download files with the exported kernels, as a user's host would."""

import functools

import numpy as np

from shadenet.exports.inflating import kernels
from tests.support.exporting.runtimes import wgpu_device


def buffers_for(data, sizes):
    """The download, and zeros for the other buffers."""
    return [np.frombuffer(data, np.uint32), *(np.zeros(size // 4, np.uint32) for size in list(sizes.values())[1:])]


class VulkanHost:
    """Compiles two kernels once, over buffers of these sizes, which every file must fit."""

    def __init__(self, gpu, paths, sizes):
        self.gpu, self.sizes = gpu, sizes
        self.buffers = [gpu.buffer(np.zeros(size, np.uint8)) for size in sizes.values()]
        self.pipelines = {name: gpu.pipeline(path, dict(enumerate(self.buffers))) for name, path in paths.items()}

    def inflate(self, data, dispatches):
        """The fault's number, the inflated buffer, and the milliseconds of each dispatch."""
        for buffer, array in zip(self.buffers, buffers_for(data.ljust(self.sizes["download"], b"\0"), self.sizes)):
            self.gpu.write(buffer, array)
        for kernel, groups, repeats in dispatches:
            for _ in range(repeats):
                self.gpu.launch(self.pipelines[kernel], groups)
        milliseconds = self.gpu.submit()
        work, inflated = (self.gpu.read(buffer, np.uint32) for buffer in self.buffers[2:])
        return work[0], inflated.tobytes(), milliseconds


def make_mips(gpu, made, inflated):
    """Return the inflated file with its mips, and the milliseconds of each job. The session copies through the host."""
    words, jobs = np.frombuffer(inflated, np.uint8).copy(), made.description["inflate"]["mips"]
    data, job = gpu.buffer(words), gpu.buffer(np.zeros(2, np.uint32))
    groups, threads = max(each["groups"] for each in jobs), made.description["threads"]
    records = gpu.buffer(np.full(groups * threads * made.description["inflate"]["record_bytes"], 0xFFFFFFFF, np.uint32))
    pipeline, milliseconds = gpu.pipeline(made.path("mips"), {0: data, 1: job, 2: records}), []
    for each in jobs:
        gpu.write(job, np.uint32(each["words"]))
        gpu.launch(pipeline, each["groups"])
        milliseconds += gpu.submit()
        words[each["destination"] :][: each["bytes"]] = gpu.read(records, np.uint8)[: each["bytes"]]
        gpu.write(data, words)
    return words.tobytes(), milliseconds


@functools.cache
def _wgpu_pipelines():
    device = wgpu_device()
    types = "read-only-storage", "storage", "storage", "storage"
    entries = [{"binding": at, "visibility": "COMPUTE", "buffer": {"type": type}} for at, type in enumerate(types)]
    layout = device.create_pipeline_layout(bind_group_layouts=[device.create_bind_group_layout(entries=entries)])
    modules = {name: device.create_shader_module(code=text) for name, text in kernels("wgsl").items()}
    return {name: device.create_compute_pipeline(layout=layout, compute={"module": modules[name]}) for name in modules}


def on_wgpu(data, schedule):
    """The fault's number, and the inflated buffer."""
    device, pipelines = wgpu_device(), _wgpu_pipelines()
    arrays = buffers_for(data, schedule.buffers)
    buffers = [device.create_buffer_with_data(data=array, usage="STORAGE|COPY_SRC") for array in arrays]
    entries = [{"binding": at, "resource": {"buffer": buffer}} for at, buffer in enumerate(buffers)]
    group = device.create_bind_group(layout=pipelines["tiles"].get_bind_group_layout(0), entries=entries)
    encoder = device.create_command_encoder()
    compute = encoder.begin_compute_pass()
    compute.set_bind_group(0, group)
    for kernel, groups, repeats in schedule.dispatches:
        compute.set_pipeline(pipelines[kernel])
        for _ in range(repeats):
            compute.dispatch_workgroups(groups)
    compute.end()
    device.queue.submit([encoder.finish()])
    work, inflated = map(device.queue.read_buffer, buffers[2:])
    return work.cast("I")[0], inflated.tobytes()
