// Where the mips lie that a download file leaves to its reader.

/** Returns the number of each such level, its texels, and its first byte in `file.bytes`. */
export function levelsToMake({ makesMips, _header: { levels, sections } }) {
  const placed = ({ width, height, section, start }, level) => {
    return { level, texels: width * height, start: level && 4 * (sections[section].start + start) };
  };
  return makesMips ? levels.map(placed).slice(1) : [];
}
