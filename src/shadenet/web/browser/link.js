// Puts together the shader that decodes a compact file, from the pieces that shadenet's exporter wrote.

import { fill } from "./expressions.js";

/** Returns a file's decoder, from the pieces of one language and `more`. Files of one profile get the same text. */
export function compactShader(pieces, file, { prefix = "ntex", group = 0, binding = 0 } = {}, more = "") {
  const { layers, channels } = file._header;
  return fill(pieces.common + pieces.compact + more, {
    prefix,
    group,
    binding,
    channels: 16 * Math.ceil(channels.length / 16),
    blocks: Math.ceil(Math.max(32, ...layers.map((layer) => layer.inputs)) / 8),
  });
}
