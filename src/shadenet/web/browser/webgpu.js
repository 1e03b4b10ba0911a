// Decodes .ntex files with WebGPU: for each pixel in a shader of the user's, or once into ordinary textures.

import { BLOCK_FORMATS, BLOCK_SIDE, expandBlocks } from "./blocks.js";
import { NtexError } from "./errors.js";
import { fill, indented, linearIn, mapValue } from "./expressions.js";
import { compactShader } from "./link.js";
import { levelsToMake } from "./mips.js";
import { bandsOf, mipsOf, passesOf } from "./passes.js";
import { realtimeShader, WGSL } from "./realtime.js";
import { roundUp } from "./schema.js";
import DECODE_WGSL from "./decode.wgsl";
import REALTIME_WGSL from "./realtime.wgsl";
import WGSL_PIECES from "./wgsl.pieces";

// Four targets of any format below fit WebGPU's default limits.
const MOST_TARGETS = 4;
// The kernel that makes mips gives a workgroup so many texels, and one dispatch gets a band of them.
const MIPS_GROUP_TEXELS = 256;
const MIPS_BAND_TEXELS = 1 << 16;
// What differs between the codecs: the shader, what it reads, and the call that gives a texel in decode.wgsl.
const WEBGPU_DECODERS = {
  compact: {
    shader: (file, options) => compactShader(WGSL_PIECES, file, options),
    upload: (device, file) => [uploadNtex(device, file)],
    load: "ntex_load(0u, place.x, place.y, mip.level)",
  },
  realtime: {
    shader: (file, options) => realtimeShader(REALTIME_WGSL, WGSL, file, options),
    upload: uploadLatents,
    load: "ntex_load(place.x, place.y, mip.level)",
  },
};
const pipelineCaches = new WeakMap();

/**
 * Returns WGSL with the functions of `shadenet export --target wgsl`. `options` has `prefix`, `group` and `binding`.
 * A compact file's decoder serves any other file of its profile. A realtime file's holds its weights.
 */
export function decoderWgsl(file, options) {
  return WEBGPU_DECODERS[file.codec].shader(file, options);
}

/**
 * Uploads what `decoderWgsl` reads. Returns its `entries` for a bind group, from `binding` on, and `destroy()`.
 * `maxAnisotropy` is for a realtime file's sampler.
 */
export function bindNtex(device, file, { binding = 0, maxAnisotropy = 1 } = {}) {
  const uploaded = WEBGPU_DECODERS[file.codec].upload(device, file, maxAnisotropy);
  const bindable = (each) => (each instanceof GPUBuffer ? { buffer: each } : each.createView?.() ?? each);
  return {
    entries: uploaded.map((each, at) => ({ binding: binding + at, resource: bindable(each) })),
    destroy: () => uploaded.forEach((each) => each.destroy?.()),
  };
}

/** Returns the storage buffer that a compact file's decoder reads. */
export function uploadNtex(device, file) {
  if (file.codec !== "compact") throw new NtexError(`${file.name} is read from textures, not a buffer. Use bindNtex.`);
  const limit = Math.min(device.limits.maxStorageBufferBindingSize, device.limits.maxBufferSize);
  if (file.bytes.length > limit) {
    throw new NtexError(`${file.name} has ${file.bytes.length} bytes, and this device binds at most ${limit}.`);
  }
  const data = bufferOf(device, file.bytes, GPUBufferUsage.STORAGE);
  if (file.makesMips) makeMips(device, file, data);
  return data;
}

/** Fills the levels that a download file left out, in its uploaded `data`. */
function makeMips(device, file, data) {
  const { recordBytes } = file._header;
  const code = compactShader(WGSL_PIECES, file, {}, WGSL_PIECES.mips);
  const pipeline = keptPipeline(device, code, () => {
    return device.createComputePipeline({ layout: "auto", compute: { module: device.createShaderModule({ code }) } });
  });
  const job = bufferOf(device, new Uint32Array(2), GPUBufferUsage.STORAGE);
  const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC;
  const records = device.createBuffer({ size: MIPS_BAND_TEXELS * recordBytes, usage });
  const entries = [data, job, records].map((buffer, binding) => ({ binding, resource: { buffer } }));
  const group = device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
  for (const { level, texels, start } of levelsToMake(file)) {
    for (let first = 0; first < texels; first += MIPS_BAND_TEXELS) {
      const count = Math.min(MIPS_BAND_TEXELS, texels - first);
      device.queue.writeBuffer(job, 0, Uint32Array.of(level, first));
      const encoder = device.createCommandEncoder();
      const pass = encoder.beginComputePass();
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, group);
      pass.dispatchWorkgroups(Math.ceil(count / MIPS_GROUP_TEXELS));
      pass.end();
      encoder.copyBufferToBuffer(records, 0, data, start + first * recordBytes, roundUp(count * recordBytes, 4));
      device.queue.submit([encoder.finish()]);
    }
  }
  job.destroy();
  records.destroy();
}

/** Returns what `create` gave for this device and key the first time. */
function keptPipeline(device, key, create) {
  const cache = pipelineCaches.get(device) ?? pipelineCaches.set(device, new Map()).get(device);
  return cache.get(key) ?? cache.set(key, create()).get(key);
}

function bufferOf(device, data, usage) {
  const buffer = device.createBuffer({ size: data.byteLength, usage: usage | GPUBufferUsage.COPY_DST });
  device.queue.writeBuffer(buffer, 0, data);
  return buffer;
}

function checkTextureSize(device, name, { width, height }) {
  const limit = device.limits.maxTextureDimension2D;
  if (Math.max(width, height) > limit) {
    throw new NtexError(`${name} needs a texture of ${width}×${height}, and this device's end at ${limit}.`);
  }
}

/** Returns a realtime file's textures, and then their sampler. A device without BC gets the texels as bytes. */
function uploadLatents(device, file, maxAnisotropy) {
  file.latents.forEach((latent) => checkTextureSize(device, file.name, latent));
  const compressed = device.features.has("texture-compression-bc");
  const textures = file.latents.map(({ format, width, height, mips }) => {
    const texture = device.createTexture({
      size: [width, height],
      mipLevelCount: mips.length,
      format: compressed ? `${format}-rgba-unorm` : "rgba8unorm",
      usage: GPUTextureUsage.TEXTURE_BINDING | GPUTextureUsage.COPY_DST,
    });
    for (const [mipLevel, mip] of mips.entries()) {
      // A copy covers whole blocks, even where they overhang a small mip.
      const size = [mip.width, mip.height].map((side) => roundUp(side, compressed ? BLOCK_SIDE : 1));
      const bytesPerRow = size[0] * (compressed ? BLOCK_FORMATS[format].bytes / BLOCK_SIDE : 4);
      const data = compressed ? mip.data : expandBlocks(format, mip);
      device.queue.writeTexture({ texture, mipLevel }, data, { bytesPerRow }, size);
    }
    return texture;
  });
  const [addressModeU, addressModeV] = file.wrap.map((wraps) => (wraps ? "repeat" : "clamp-to-edge"));
  const filters = { magFilter: "linear", minFilter: "linear", mipmapFilter: "linear", maxAnisotropy };
  return [...textures, device.createSampler({ addressModeU, addressModeV, ...filters })];
}

/** Returns a Map from each map's name to a GPUTexture of its size, with the file's mips. It samples as linear. */
export async function decodeTextures(device, file) {
  checkTextureSize(device, file.name, file);
  const material = bindNtex(device, file);
  const usage = GPUTextureUsage.TEXTURE_BINDING | GPUTextureUsage.RENDER_ATTACHMENT | GPUTextureUsage.COPY_SRC;
  const outputs = file.maps.map((map) => {
    const [size, mipLevelCount] = [[map.width, map.height], mipsOf(file, map).length];
    return { ...map, texture: device.createTexture({ size, mipLevelCount, usage, format: formatOf(map) }) };
  });
  for (const pass of passesOf(outputs, MOST_TARGETS)) {
    const pipeline = await pipelineOf(device, file, pass);
    for (const [mip, { width, height, level, levelSize }] of mipsOf(file, pass[0]).entries()) {
      const settings = bufferOf(device, Uint32Array.of(width, height, ...levelSize, level, 0), GPUBufferUsage.UNIFORM);
      const views = pass.map(({ texture }) => texture.createView({ baseMipLevel: mip, mipLevelCount: 1 }));
      const groups = bindGroupsOf(device, pipeline, material, settings);
      for (const { top, rows } of bandsOf({ width, height })) {
        drawAreas(device, views, [{ pipeline, groups, area: [0, top, width, rows] }]);
      }
      settings.destroy();
    }
  }
  material.destroy();
  return new Map(outputs.map(({ name, texture }) => [name, texture]));
}

/** Returns the smallest format that holds a map's values, and that samples as linear light. */
function formatOf({ sample, channels }) {
  if (sample !== "uint8") return "rgba16float";
  const encoded = channels.slice(0, 4).map((channel) => channel.transfer === "srgb");
  if (!encoded.includes(true)) return "rgba8unorm";
  return encoded.every((srgb, component) => srgb === component < 3) ? "rgba8unorm-srgb" : "rgba16float";
}

function pipelineOf(device, file, pass) {
  const code = decoderWgsl(file) + fill(DECODE_WGSL, {
    targets: indented(pass.map((_, slot) => `@location(${slot}) target${slot}: vec4f,`)),
    load: WEBGPU_DECODERS[file.codec].load,
    values: pass.map((map) => mapValue(map, linearIn("texel"))).join(", "),
  });
  const targets = pass.map(({ texture }) => ({ format: texture.format }));
  return keptPipeline(device, JSON.stringify(targets) + code, () => {
    const module = device.createShaderModule({ code });
    return device.createRenderPipelineAsync({ layout: "auto", vertex: { module }, fragment: { module, targets } });
  });
}

/** Returns the bind groups of our own shaders: the result of `bindNtex`, and then a uniform buffer. */
export function bindGroupsOf(device, pipeline, material, buffer) {
  return [material.entries, [{ binding: 0, resource: { buffer } }]].map((entries, group) => {
    return device.createBindGroup({ layout: pipeline.getBindGroupLayout(group), entries });
  });
}

/** Draws rectangles of some views, each with its own pipeline and bind groups. */
export function drawAreas(device, views, areas) {
  const encoder = device.createCommandEncoder();
  const colorAttachments = views.map((view) => ({ view, loadOp: "load", storeOp: "store" }));
  const pass = encoder.beginRenderPass({ colorAttachments });
  for (const { pipeline, groups, area } of areas) {
    pass.setPipeline(pipeline);
    groups.forEach((group, number) => pass.setBindGroup(number, group));
    pass.setScissorRect(...area);
    pass.draw(3);
  }
  pass.end();
  device.queue.submit([encoder.finish()]);
}
