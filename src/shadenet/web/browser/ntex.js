// Fetches an .ntex file, checks it from first byte to last, and describes it.

import { blocksAreValid, mipBytes } from "./blocks.js";
import { gainCount, isConsistent, isExact, isInt8 } from "./consistency.js";
import { damaged, NtexError } from "./errors.js";
import { checkStart, contradictory, crc32, readHeader, START_BYTES } from "./header.js";
import { inflate, isDownload } from "./inflate.js";
import { CODES, FORMAT, mipSide, nameOf, NONE, roundUp, WORD } from "./schema.js";

// A half or a float whose exponent has every bit set is an infinity or a NaN.
const HALF_EXPONENT = 0x7c00;
const HALF_SIGN = 0x8000;

/** Fetches and checks a file. `source` is a URL, a Response, a Blob or File, an ArrayBuffer or a view of one. */
export async function loadNtex(source, name = source?.name ?? "The data") {
  if (typeof source === "string" || source instanceof URL) {
    const response = await fetch(source).catch(({ message }) => {
      throw new NtexError(`Cannot fetch ${source}: ${message}.`);
    });
    return loadNtex(response, String(source));
  }
  if (source instanceof Response && !source.ok) {
    throw new NtexError(`Cannot fetch ${source.url}: the server answered ${source.status}.`);
  }
  if (source instanceof Blob) {
    const start = await source.slice(0, START_BYTES).arrayBuffer().catch(() => {
      throw new NtexError(`Cannot read ${name}. It may be a folder, or have changed since it was chosen.`);
    });
    checkStart(new Uint8Array(start), source.size, name);
  }
  const data = source?.arrayBuffer ? await source.arrayBuffer() : source;
  if (data instanceof ArrayBuffer) return parse(new Uint8Array(data), name);
  if (ArrayBuffer.isView(data)) {
    return parse(new Uint8Array(data.buffer, data.byteOffset, data.byteLength).slice(), name);
  }
  throw new NtexError(`An .ntex file comes from a URL, a Response, a Blob or bytes, not from ${source}.`);
}

/** Returns the description that docs/guides/viewer.md gives. Its `_header` and `_halves` are for our own modules. */
async function parse(saved, name) {
  const deflated = isDownload(saved);
  const bytes = deflated ? await inflate(saved, name) : saved;
  const header = readHeader(bytes, name);
  if (!isConsistent(header)) throw contradictory(name);
  const makesMips = deflated && Boolean(saved[4 * WORD.features] & FORMAT.makesMips);
  const canMakeMips = header.codec === CODES.codec.compact && header.decodedLevels <= 1 && header.outputs > 0;
  if (makesMips && !canMakeMips) throw damaged(name, "its mips cannot be made");
  const sections = header.sections.map(({ start, words }) => bytes.subarray(4 * start, 4 * (start + words)));
  const altered = sections.findIndex((section, number) => crc32(section) !== header.sections[number].checksum);
  if (altered >= 0) throw damaged(name, `section ${altered} does not match its checksum`);

  const latents = header.textures.map((texture) => latentOf(texture, sections[texture.section]));
  const halves = header.layers.length ? halvesOf(header, sections[header.layers[0].section]) : [];
  if (halves.some((half) => (half & HALF_EXPONENT) === HALF_EXPONENT)) {
    throw damaged(name, "its decoder holds a NaN or an infinity");
  }
  if (!paddingIsZero(header, halves)) throw damaged(name, "the padding in its decoder is not zero");
  if (!header.planes.every((plane) => floatsOf(plane, sections[plane.section]).every(Number.isFinite))) {
    throw damaged(name, "an exact map holds a NaN or an infinity");
  }
  const invalid = latents.findIndex(({ format, mips }) => !mips.every(({ data }) => blocksAreValid(format, data)));
  if (invalid >= 0) throw damaged(name, `latent texture ${invalid} has a block in a mode that the format forbids`);

  const maps = header.maps.map((map, number) => mapOf(header, map, number));
  return {
    name,
    bytes,
    size: saved.length,
    deflated,
    makesMips,
    codec: nameOf(CODES.codec, header.codec),
    width: header.width,
    height: header.height,
    mips: header.levels.length,
    wrap: [Boolean(header.wrap & 1), Boolean(header.wrap & 2)],
    bpp: (8 * saved.length) / Math.max(...maps.map((map) => map.width * map.height)),
    maps,
    latents,
    _header: header,
    _halves: halves,
  };
}

const viewOf = (Type, bytes) => new Type(bytes.buffer, bytes.byteOffset, bytes.length / Type.BYTES_PER_ELEMENT);

/** Returns the float16 values of the decoder's section, with zeros in place of any 8-bit weights. */
function halvesOf(header, section) {
  if (!isInt8(header)) return viewOf(Uint16Array, section);
  const rest = Uint8Array.from(section);
  for (const { inputs, outputs, weights } of header.layers) {
    const rows = Array.from({ length: outputs }, (_, row) => 4 * weights + row * roundUp(inputs, FORMAT.tile));
    for (const first of rows) rest.fill(0, first, first + inputs);
  }
  return viewOf(Uint16Array, rest);
}

/** Whether the decoder's section holds nothing but weights, biases and gains. Shaders read the padding too. */
function paddingIsZero(header, halves) {
  const { layers, grids } = header;
  const rest = halves.map((half) => half & ~HALF_SIGN);
  const clear = (first, count) => rest.fill(0, first, first + count);
  for (const grid of grids) if (grid.gains !== NONE) clear(2 * grid.gains, gainCount(grid));
  for (const { inputs, outputs, weights, biases } of layers) {
    clear(2 * biases, outputs);
    if (isInt8(header)) clear(2 * biases + roundUp(outputs, FORMAT.tile), outputs);
    else for (let row = 0; row < outputs; row++) clear(2 * weights + row * roundUp(inputs, FORMAT.tile), inputs);
  }
  return !rest.some(Boolean);
}

/** Returns an exact plane's palette, or its samples if they are floats, or else nothing. */
function floatsOf({ width, height, bits, codes, palette }, section) {
  const floats = viewOf(Float32Array, section);
  if (palette !== NONE) return floats.subarray(palette, palette + 2 ** bits);
  return bits === 32 ? floats.subarray(codes, codes + width * height) : [];
}

function mapOf({ channels, names }, { width, height, sample, firstChannel, channels: count, firstLevel }, number) {
  const rows = channels.slice(firstChannel, firstChannel + count);
  return {
    name: names.maps[number],
    width,
    height,
    sample: nameOf(CODES.sample, sample),
    exact: rows.some(isExact),
    firstLevel,
    channels: rows.map(({ role, transfer, cutoff }, component) => {
      const index = firstChannel + component;
      return { index, role: nameOf(CODES.role, role), transfer: nameOf(CODES.transfer, transfer), cutoff };
    }),
  };
}

function latentOf(texture, section) {
  const { width, height } = texture;
  const format = nameOf(CODES.format, texture.format);
  const mips = [];
  for (let mip = 0, at = 0; mip < texture.mips; mip++) {
    const data = section.subarray(at, (at += mipBytes(format, texture, mip)));
    mips.push({ width: mipSide(width, mip), height: mipSide(height, mip), data });
  }
  return { format, width, height, mips };
}
