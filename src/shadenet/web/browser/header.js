// Reads an .ntex file's header into named fields and tables. docs/reference/format.md says what they mean.

import SCHEMA from "./ntex.schema";
import { damaged, NtexError, tooNew } from "./errors.js";
import { CODES, columnsOf, FORMAT, nameOf, roundUp, WORD } from "./schema.js";

/** How much of a file `checkStart` needs. */
export const START_BYTES = 4 * (WORD.fileWords + 1);
const MAX_FILE_BYTES = 2 ** 31;
const CRC_TABLE = Int32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  return crc;
});

/** Returns the checksum of zlib and PNG. */
export function crc32(bytes) {
  let crc = -1;
  for (let at = 0; at < bytes.length; at++) crc = (crc >>> 8) ^ CRC_TABLE[(crc ^ bytes[at]) & 255];
  return ~crc >>> 0;
}

/** Throws unless `start` begins a file of `length` bytes that this loader can read. `name` is for messages. */
export function checkStart(start, length, name) {
  const words = new Uint32Array(start.buffer, 0, Math.min(start.length, START_BYTES) >> 2);
  if (words[WORD.magic] !== FORMAT.magic) {
    throw new NtexError(`${name} is not an .ntex file. Make one with \`shadenet compress\`.`);
  }
  if (length < START_BYTES) throw damaged(name, `it is truncated to ${length} bytes`);
  if (words[WORD.version] > FORMAT.version) throw tooNew(name, `format version ${words[WORD.version]}`);
  const unknown = (words[WORD.features] & ~(FORMAT.knownFeatures | FORMAT.downloadFeatures)) >>> 0;
  if (unknown) throw tooNew(name, `features 0x${unknown.toString(16)}`);
  const expected = 4 * words[WORD.fileWords];
  if (length !== expected) {
    const state = length < expected ? "truncated" : "too long";
    throw damaged(name, `it is ${state}, with ${length} bytes where its header gives ${expected}`);
  }
  if (length > MAX_FILE_BYTES) {
    throw new NtexError(`${name} is over 2 GiB, the most that a shader reads. Use fewer bits.`);
  }
}

export const contradictory = (name) => damaged(name, "the tables in its header contradict each other");

/**
 * Returns the header's words by name, each table as a list of rows, and its JSON as `names`. The values in the rows
 * are not checked here.
 */
export function readHeader(bytes, name) {
  checkStart(bytes, bytes.length, name);
  if (bytes.length < 4 * FORMAT.alignment) throw damaged(name, `it is truncated to ${bytes.length} bytes`);
  const all = new Uint32Array(bytes.buffer);
  const length = all[WORD.headerWords];
  const words = all.slice(0, Math.min(length, FORMAT.maxHeaderWords)).fill(0, WORD.checksum, WORD.checksum + 1);
  if (length < FORMAT.alignment || length > words.length || crc32(bytesOf(words)) !== all[WORD.checksum]) {
    throw damaged(name, "its header does not match its checksum");
  }

  // An earlier version has fewer words before its tables. Those that it lacks count as zero.
  const fixed = words.subarray(0, SCHEMA.fixed_words[words[WORD.version]] ?? 0);
  const header = Object.fromEntries(Object.entries(WORD).map(([field, index]) => [field, fixed[index] ?? 0]));
  for (const [field, label] of [["codec", "codec"], ["weightType", "weight type"], ["activation", "activation"]]) {
    if (header[field] && !nameOf(CODES[field], header[field])) throw tooNew(name, `${label} ${header[field]}`);
  }
  const reservedAreZero = fixed.every((word, index) => word === 0 || Object.values(WORD).includes(index));
  const tables = fixed.length && reservedAreZero && readTables(words, header, fixed.length);
  const names = tables && readNames(words, header);
  if (!names || header.features & FORMAT.downloadFeatures) throw contradictory(name);
  return { ...header, ...tables, names };
}

const bytesOf = (words) => new Uint8Array(words.buffer, words.byteOffset, words.byteLength);

/** Returns null unless the tables follow each other from word `at`, and the names follow them. */
function readTables(words, header, at) {
  const floats = new Float32Array(words.buffer);
  const cell = (column) => [column, (SCHEMA.float_columns.includes(column) ? floats : words)[at++]];
  const tables = Object.fromEntries(Object.keys(SCHEMA.tables).map((table) => [table, []]));
  for (const table of SCHEMA.version_tables[header.version]) {
    const [rows, columns] = [header[`${table}Rows`], columnsOf(table)];
    if (header[`${table}Start`] !== at || rows > (table === "planes" ? FORMAT.maxPlanes : FORMAT.maxRows)) return null;
    tables[table] = Array.from({ length: rows }, () => Object.fromEntries(columns.map(cell)));
  }
  return at === header.namesStart ? tables : null;
}

/** Returns null unless the header ends with JSON that names maps, and then zeros. */
function readNames(words, { namesStart, namesBytes }) {
  const rest = bytesOf(words.subarray(namesStart));
  const end = roundUp(namesStart + namesBytes / 4, FORMAT.alignment);
  if (end !== words.length || rest.subarray(namesBytes).some(Boolean)) return null;
  try {
    const names = JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(rest.subarray(0, namesBytes)));
    return names.maps.every((name) => typeof name === "string" && name) ? names : null;
  } catch {
    return null;
  }
}
