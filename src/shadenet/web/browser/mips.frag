// Draws a part of the data texture again, with the records of one mip made from the level before it.
uniform uint level;
// The row of the data texture that this draw's first row stands for.
uniform uint first_row;
layout(location = 0) out uvec4 words;

void main() {
    uint quad = (first_row + uint(gl_FragCoord.y)) * %width%u + uint(gl_FragCoord.x);
    uint start = 4u * ntex_raw_start(0u, level);
    uint record_bytes = ntex_word(0u, ntex_HEADER_RECORD_BYTES);
    // The records from `first` up to `end` reach into these 16 bytes.
    uint first = (max(16u * quad, start) - start) / record_bytes;
    uint end = (max(16u * quad + 16u, start) - start + record_bytes - 1u) / record_bytes;
    words = ntex_quad(0u, quad);
    for (uint number = first; number < min(end, ntex_width(0u, level) * ntex_height(0u, level)); number++) {
        ntex_Texel average = ntex_average(0u, number, level);
        for (uint channel = 0u; channel < ntex_channel_count(0u); channel++) {
            uint at = start + number * record_bytes + ntex_channel_field(0u, channel, ntex_CHANNEL_PLACE);
            if (ntex_channel_field(0u, channel, ntex_CHANNEL_OUTPUT) != ntex_NONE && at / 16u == quad) {
                words |= (ntex_made_code(0u, average, channel) << (8u * (at & 3u))) * uvec4(equal(uvec4(at / 4u % 4u), uvec4(0, 1, 2, 3)));
            }
        }
    }
}
