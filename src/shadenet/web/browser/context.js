// A WebGL 2 context of the loader's own, and the chores of drawing in it and reading the results back.
//
// It disturbs no renderer's state, and serves every kind of renderer. All files share it, so a caller must await
// nothing between setting its state and its last draw.

import { NtexError } from "./errors.js";
import COVER_GLSL from "./cover.vert";

const GLSL_START = "#version 300 es\nprecision highp float;\nprecision highp int;\n";
let shared = null;

const pause = () => new Promise((resolve) => setTimeout(resolve, 1));

/** Returns the context, which is made on the first call, and again if the GPU has been reset. */
export function sharedContext() {
  if (!shared || shared.gl.isContextLost()) {
    const options = { antialias: false, depth: false };
    const gl = globalThis.OffscreenCanvas && new OffscreenCanvas(1, 1).getContext("webgl2", options)
      || globalThis.document?.createElement("canvas").getContext("webgl2", options);
    if (!gl) throw new NtexError("Decoding an .ntex file needs WebGL 2, which this browser lacks or has turned off.");
    gl.disable(gl.DITHER);
    gl.enable(gl.SCISSOR_TEST);
    // Only BC4 and BC6H are made from halves, and every GPU that has those formats can draw halves.
    gl.getExtension("EXT_color_buffer_float");
    shared = { gl, programs: new Map() };
  }
  return shared.gl;
}

/** Like `compile`, for a shader that many files use. It is compiled once, and kept. */
export function keptProgram(gl, fragmentSource) {
  if (!shared.programs.has(fragmentSource)) shared.programs.set(fragmentSource, compile(gl, fragmentSource));
  return shared.programs.get(fragmentSource);
}

/** Returns a program that runs a fragment shader over the whole of its target. */
export async function compile(gl, fragmentSource) {
  const program = gl.createProgram();
  const sources = [[gl.VERTEX_SHADER, COVER_GLSL], [gl.FRAGMENT_SHADER, GLSL_START + fragmentSource]];
  const shaders = sources.map(([type, source]) => {
    const shader = gl.createShader(type);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
    return shader;
  });
  gl.linkProgram(program);
  const parallel = gl.getExtension("KHR_parallel_shader_compile");
  while (parallel && !gl.getProgramParameter(program, parallel.COMPLETION_STATUS_KHR)) await pause();
  if (!gl.getProgramParameter(program, gl.LINK_STATUS)) {
    const log = gl.getShaderInfoLog(shaders[1]) || gl.getProgramInfoLog(program);
    throw new NtexError(`This GPU could not compile the decoder. ${log ?? ""}`);
  }
  shaders.forEach((shader) => gl.deleteShader(shader));
  return program;
}

/** Returns an empty texture, which is left bound to the active unit. */
export function newTexture(gl, format, width, height, mips = 1) {
  const texture = gl.createTexture();
  gl.bindTexture(gl.TEXTURE_2D, texture);
  gl.texStorage2D(gl.TEXTURE_2D, mips, format, width, height);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, gl.NEAREST);
  return texture;
}

/** Runs the current program on one mip of some textures, a band of rows at a time. */
export function drawInto(gl, textures, mip, { width, height }, bands) {
  const framebuffer = gl.createFramebuffer();
  gl.bindFramebuffer(gl.DRAW_FRAMEBUFFER, framebuffer);
  gl.drawBuffers(textures.map((texture, slot) => {
    gl.framebufferTexture2D(gl.DRAW_FRAMEBUFFER, gl.COLOR_ATTACHMENT0 + slot, gl.TEXTURE_2D, texture, mip);
    return gl.COLOR_ATTACHMENT0 + slot;
  }));
  gl.viewport(0, 0, width, height);
  for (const { top, rows } of bands) {
    gl.scissor(0, top, width, rows);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
    gl.flush();
  }
  gl.deleteFramebuffer(framebuffer);
}

/** Copies the whole of a texture into the one that is bound, from that one's row `top` on. */
export function copyRows(gl, texture, { width, height }, top) {
  const framebuffer = gl.createFramebuffer();
  gl.bindFramebuffer(gl.READ_FRAMEBUFFER, framebuffer);
  gl.framebufferTexture2D(gl.READ_FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.TEXTURE_2D, texture, 0);
  gl.copyTexSubImage2D(gl.TEXTURE_2D, 0, 0, top, 0, 0, width, height);
  gl.deleteFramebuffer(framebuffer);
}

/**
 * Starts copying one mip of an RGBA8 texture, or with `words`, of an RGBA32UI one. Returns a function that gives the
 * bytes. Call that once `finished` has resolved, so that it does not block the page.
 */
export function startReading(gl, texture, mip, { width, height }, words = false) {
  const length = (words ? 16 : 4) * width * height;
  const [framebuffer, buffer] = [gl.createFramebuffer(), gl.createBuffer()];
  gl.bindFramebuffer(gl.READ_FRAMEBUFFER, framebuffer);
  gl.framebufferTexture2D(gl.READ_FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.TEXTURE_2D, texture, mip);
  gl.bindBuffer(gl.PIXEL_PACK_BUFFER, buffer);
  gl.bufferData(gl.PIXEL_PACK_BUFFER, length, gl.STREAM_READ);
  gl.readPixels(0, 0, width, height, words ? gl.RGBA_INTEGER : gl.RGBA, words ? gl.UNSIGNED_INT : gl.UNSIGNED_BYTE, 0);
  gl.deleteFramebuffer(framebuffer);
  return () => {
    const bytes = new Uint8Array(length);
    gl.bindBuffer(gl.PIXEL_PACK_BUFFER, buffer);
    gl.getBufferSubData(gl.PIXEL_PACK_BUFFER, 0, bytes);
    gl.deleteBuffer(buffer);
    return bytes;
  };
}

/** Waits for the GPU without blocking the page. */
export async function finished(gl) {
  const fence = gl.fenceSync(gl.SYNC_GPU_COMMANDS_COMPLETE, 0);
  gl.flush();
  while (fence && gl.clientWaitSync(fence, 0, 0) === gl.TIMEOUT_EXPIRED) await pause();
  if (gl.isContextLost()) throw new NtexError("The GPU was reset while it was decoding an .ntex file.");
  gl.deleteSync(fence);
}
