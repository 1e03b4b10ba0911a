// Decodes .ntex files once with WebGL 2, and reads the texels or their blocks back for three.js.

import { expandBlocks } from "./blocks.js";
import { compile, copyRows, drawInto, finished, keptProgram, newTexture, sharedContext, startReading } from "./context.js";
import { encoderOf, startEncoding } from "./encode.js";
import { NtexError } from "./errors.js";
import { fill, indented } from "./expressions.js";
import { GL_BLOCKS } from "./formats.js";
import { compactShader } from "./link.js";
import { levelsToMake } from "./mips.js";
import { bandsOf, mipsOf, passesOf } from "./passes.js";
import { GLSL, realtimeShader } from "./realtime.js";
import { fullChain, mipSide } from "./schema.js";
import DECODE_GLSL from "./decode.frag";
import GLSL_PIECES from "./glsl.pieces";
import MIPS_GLSL from "./mips.frag";
import REALTIME_GLSL from "./realtime.glsl";
import SRGB_GLSL from "./srgb.glsl";

// A compact file is read from a texture this wide, with four words in a texel.
const DATA_WIDTH = 2048;
const DATA_ROW_BYTES = 16 * DATA_WIDTH;
// What differs between the codecs: the shader, the call that gives a texel in decode.frag, and the textures that it
// reads. Only a compact decoder is worth keeping, since it serves every file of its profile.
const WEBGL_DECODERS = {
  compact: {
    shader: (file) => compactShader(GLSL_PIECES, file),
    load: "ntex_load(0u, place.x, place.y, level)",
    sides: (file) => [file.bytes.length / DATA_ROW_BYTES],
    upload: (gl, file) => [dataTexture(gl, file.bytes)],
    reusable: true,
  },
  realtime: {
    shader: (file) => realtimeShader(REALTIME_GLSL, GLSL, file),
    load: "ntex_decode_level((vec2(place) + 0.5) / vec2(level_size), float(level))",
    sides: (file) => file.latents.flatMap(({ width, height }) => [width, height]),
    upload: (gl, file, program) => file.latents.map((_, number) => latentTexture(gl, file, number, program)),
    reusable: false,
  },
};

/**
 * Decodes on the GPU and reads back. Returns a Map from each plane to its mips, as {width, height, data}.
 *
 * A plane is an image of four bytes a texel. It has a map's `width`, `height` and `firstLevel`, and a function `value`,
 * which takes the name of a decoded texel and returns the plane's vec4 in GLSL. It gets the file's mips if `mips` is
 * true and the file has them all, and otherwise only its first.
 *
 * A plane with a `format` from `GL_BLOCKS` comes back as blocks instead, and always has every mip. Those that the file
 * does not give are averages, which are taken in linear light if the plane is `srgb`.
 */
export async function decodePlanes(file, planes, { mips, flipY }) {
  const gl = sharedContext();
  const { sides, reusable } = WEBGL_DECODERS[file.codec];
  const limit = gl.getParameter(gl.MAX_TEXTURE_SIZE);
  if (Math.max(file.width, file.height, ...sides(file)) > limit) {
    throw new NtexError(`${file.name} is too large for this GPU, whose textures end at ${limit} texels a side.`);
  }
  const images = new Map();
  for (const pass of passesOf(planes, gl.getParameter(gl.MAX_DRAW_BUFFERS))) {
    const stored = mipsOf(file, pass[0]);
    const drawn = mips && stored.length === fullChain(pass[0].width, pass[0].height) ? stored : [stored[0]];
    const [maker, decoder, ...encoders] = await Promise.all([
      file.makesMips && drawn.at(-1).level > 0 && keptProgram(gl, mipsShader(file)),
      (reusable ? keptProgram : compile)(gl, decodingShader(file, pass)),
      ...pass.map(({ format }) => format && encoderOf(gl, format)),
    ]);
    const targets = drawPlanes(gl, decoder, maker, file, pass, drawn, flipY);
    if (!reusable) gl.deleteProgram(decoder);
    const pending = pass.map((plane, slot) => startFetching(gl, encoders[slot], plane, targets[slot], drawn.length));
    await finished(gl);
    const fetched = ({ read, ...size }) => ({ ...size, data: read() });
    pass.forEach((plane, slot) => images.set(plane, pending[slot].map(fetched)));
    if (gl.getError()) throw new NtexError(`The GPU failed or ran out of memory while decoding ${file.name}.`);
  }
  return images;
}

function decodingShader(file, pass) {
  const { shader, load } = WEBGL_DECODERS[file.codec];
  // An sRGB target encodes what is written to it.
  const held = ({ value, srgb }) => (srgb ? `ntex_linear_color(${value("texel")})` : value("texel"));
  const writes = indented(pass.map((plane, slot) => `targets[${slot}] = ${held(plane)};`));
  return shader(file) + SRGB_GLSL + fill(DECODE_GLSL, { count: pass.length, load, writes });
}

function mipsShader(file) {
  return compactShader(GLSL_PIECES, file, {}, GLSL_PIECES.mips) + fill(MIPS_GLSL, { width: DATA_WIDTH });
}

/** Fills the levels that a download file left out, in the `data` texture that is bound to the first unit. */
function fillMips(gl, program, file, data) {
  const { recordBytes } = file._header;
  gl.useProgram(program);
  for (const { level, texels, start } of levelsToMake(file)) {
    const first = Math.floor(start / DATA_ROW_BYTES);
    const size = { width: DATA_WIDTH, height: Math.ceil((start + texels * recordBytes) / DATA_ROW_BYTES) - first };
    // A shader cannot draw into the texture that it reads.
    const rows = newTexture(gl, gl.RGBA32UI, size.width, size.height);
    gl.bindTexture(gl.TEXTURE_2D, data);
    gl.uniform1ui(gl.getUniformLocation(program, "level"), level);
    gl.uniform1ui(gl.getUniformLocation(program, "first_row"), first);
    // A pixel has 16 bytes of records, and each record decodes four texels.
    drawInto(gl, [rows], 0, size, bandsOf(size, 4 * (16 / recordBytes + 1)));
    copyRows(gl, rows, size, first);
    gl.deleteTexture(rows);
  }
}

/** Returns a texture for each plane, with the `drawn` mips decoded into it. A `maker` first makes the file's mips. */
function drawPlanes(gl, program, maker, file, pass, drawn, flipY) {
  const targets = pass.map(({ width, height, format, srgb }) => {
    const texels = GL_BLOCKS[format]?.halves ? gl.RGBA16F : srgb ? gl.SRGB8_ALPHA8 : gl.RGBA8;
    return newTexture(gl, texels, width, height, format ? fullChain(width, height) : drawn.length);
  });
  gl.useProgram(program);
  const inputs = WEBGL_DECODERS[file.codec].upload(gl, file, program);
  if (maker) {
    fillMips(gl, maker, file, inputs[0]);
    gl.useProgram(program);
  }
  const uniform = (name) => gl.getUniformLocation(program, name);
  gl.uniform1i(uniform("flipped"), flipY);
  for (const [mip, size] of drawn.entries()) {
    gl.uniform2ui(uniform("size"), size.width, size.height);
    gl.uniform1ui(uniform("level"), size.level);
    gl.uniform2ui(uniform("level_size"), ...size.levelSize);
    drawInto(gl, targets, mip, size, bandsOf(size));
  }
  inputs.forEach((texture) => gl.deleteTexture(texture));
  return targets;
}

/** Starts reading a plane back, and gives up its texture. Returns the size of each mip, with its function `read`. */
function startFetching(gl, encoder, plane, texture, drawnMips) {
  const count = encoder ? fullChain(plane.width, plane.height) : drawnMips;
  if (count > drawnMips) {
    gl.bindTexture(gl.TEXTURE_2D, texture);
    gl.generateMipmap(gl.TEXTURE_2D);
  }
  const mips = Array.from({ length: count }, (_, mip) => {
    const size = { width: mipSide(plane.width, mip), height: mipSide(plane.height, mip) };
    const read = encoder ? startEncoding(gl, encoder, plane, texture, mip, size) : startReading(gl, texture, mip, size);
    return { ...size, read };
  });
  gl.deleteTexture(texture);
  return mips;
}

/** Uploads a compact file to the first texture unit. */
function dataTexture(gl, bytes) {
  const rows = Math.ceil(bytes.length / DATA_ROW_BYTES);
  const words = new Uint32Array(4 * DATA_WIDTH * rows);
  new Uint8Array(words.buffer).set(bytes);
  gl.activeTexture(gl.TEXTURE0);
  const texture = newTexture(gl, gl.RGBA32UI, DATA_WIDTH, rows);
  gl.texSubImage2D(gl.TEXTURE_2D, 0, 0, 0, DATA_WIDTH, rows, gl.RGBA_INTEGER, gl.UNSIGNED_INT, words);
  return texture;
}

/** Uploads a realtime file's latent to the texture unit of its number. Without its block format, it goes as bytes. */
function latentTexture(gl, file, number, program) {
  const { format, width, height, mips } = file.latents[number];
  const { extension, code } = GL_BLOCKS[format];
  const compressed = Boolean(gl.getExtension(extension));
  gl.activeTexture(gl.TEXTURE0 + number);
  gl.uniform1i(gl.getUniformLocation(program, `ntex_latent${number}`), number);
  const texture = newTexture(gl, compressed ? code : gl.RGBA8, width, height, mips.length);
  for (const [level, mip] of mips.entries()) {
    const whole = [gl.TEXTURE_2D, level, 0, 0, mip.width, mip.height];
    if (compressed) gl.compressedTexSubImage2D(...whole, code, mip.data);
    else gl.texSubImage2D(...whole, gl.RGBA, gl.UNSIGNED_BYTE, expandBlocks(format, mip));
  }
  const [wrapS, wrapT] = file.wrap.map((wraps) => (wraps ? gl.REPEAT : gl.CLAMP_TO_EDGE));
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR_MIPMAP_LINEAR);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, gl.LINEAR);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_S, wrapS);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_T, wrapT);
  return texture;
}
