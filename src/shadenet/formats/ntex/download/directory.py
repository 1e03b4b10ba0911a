"""The first half of the decoder: from a download file's directory to the plan that its tiles follow.

This is a portable program (see `shadenet.portable`). Nothing in the file is trusted. Every number is read with a limit,
and a plan that was made without a fault keeps each tile's reads, writes, sums and loops within bounds.
"""

from shadenet.formats.ntex.download import layout as L
from shadenet.portable import SharedWords, Words, shifted_left, shifted_right, top_bit


class DirectoryReader:
    """`packed` is the download file, and `inflated` starts as zeros. The header gives the length of that and `plan`."""

    packed: Words
    plan: Words
    inflated: SharedWords

    fault: int
    next_bit: int
    plan_end: int
    tiles_read: int
    tile_end: int
    """The byte after the last tile whose length has been read."""
    codes_left: int
    """How many more sixteens of codes the file may have."""

    def check_header(self, file_words: int) -> int:
        """Check the header of a file of so many words, before memory is set aside for what it promises."""
        if file_words <= L.FIXED_WORDS or file_words > L.MAX_WORDS:
            return L.BAD_HEADER
        header_words = self.packed[L.WORD_HEADER]
        if header_words <= L.FIXED_WORDS or header_words > min(file_words, L.MAX_HEADER_WORDS):
            return L.BAD_HEADER
        crc = -1
        for index in range(header_words):
            word = 0 if index == L.WORD_CHECKSUM else self.packed[index]
            crc = self.crc_byte(self.crc_byte(self.crc_byte(self.crc_byte(crc ^ word))))
        if crc ^ -1 != self.packed[L.WORD_CHECKSUM] or self.packed[L.WORD_FILE] != file_words:
            return L.BAD_HEADER
        if self.packed[L.WORD_MAGIC] != L.MAGIC or self.packed[L.WORD_VERSION] != L.VERSION:
            return L.BAD_HEADER
        words = self.packed[L.WORD_INFLATED]
        if self.packed[L.WORD_FEATURES] | L.MAKES_MIPS != L.FEATURES or words < 1 or words > self.allowance():
            return L.BAD_DIRECTORY
        plan_words = self.packed[L.WORD_PLAN]
        if plan_words < 1 or plan_words > L.MAX_PLAN_WORDS:
            return L.BAD_DIRECTORY
        if self.packed[L.WORD_TILES] < 0 or self.packed[L.WORD_TILES] >= plan_words // L.TILE_WORDS:
            return L.BAD_DIRECTORY
        return L.SOUND

    def allowance(self) -> int:
        """Return the most words that a file of this length may inflate to."""
        words = self.packed[L.WORD_FILE]
        return min(min(words, L.MAX_WORDS // L.MAX_EXPANSION + 1) * L.MAX_EXPANSION, L.MAX_WORDS)

    def crc_byte(self, crc: int) -> int:
        """Advance a CRC-32 by eight bits."""
        return self.crc_pair(self.crc_pair(self.crc_pair(self.crc_pair(crc))))

    def crc_pair(self, crc: int) -> int:
        """Advance a CRC-32 by two bits."""
        once = shifted_right(crc, 1) ^ (L.CRC_POLYNOMIAL & -(crc & 1))
        return shifted_right(once, 1) ^ (L.CRC_POLYNOMIAL & -(once & 1))

    def prepare(self) -> int:
        """Fill the plan, and write the words that no tile holds. The header must have passed `check_header`."""
        tiles = self.packed[L.WORD_TILES]
        self.next_bit = 32 * L.FIXED_WORDS
        self.plan_end = L.TILE_WORDS * (tiles + 1)
        self.tile_end = 4 * self.packed[L.WORD_HEADER]
        self.codes_left = min(self.packed[L.WORD_FILE], 1 << 19) * (L.MAX_EXPANSION // 4)
        self.read_literals()
        codebooks = self.read_number(0, L.MAX_GROUPS)
        while codebooks > 0 and self.fault == L.SOUND:
            self.read_codebook()
            codebooks -= 1
        self.plan[L.TILE_WORDS * tiles + L.TILE_BYTE] = self.tile_end
        self.require_equal(self.tiles_read, tiles)
        self.require_equal(self.plan_end, self.packed[L.WORD_PLAN])
        self.require_equal((self.tile_end + 3) >> 2, self.packed[L.WORD_FILE])
        if self.fault == L.SOUND and self.tile_end & 3 != 0:
            self.require_equal(shifted_right(self.packed[self.tile_end >> 2], 8 * (self.tile_end & 3)), 0)
        return self.fault

    def require_equal(self, found: int, expected: int) -> None:
        """Record a fault unless two numbers are equal."""
        if found != expected:
            self.fault = L.BAD_DIRECTORY

    def within(self, value: int, least: int, most: int) -> int:
        """Return a value that is within its limits. For any other, record a fault and return the least."""
        if value < least or value > most:
            self.fault = L.BAD_DIRECTORY
            return least
        return value

    def append(self, value: int) -> None:
        """Add a word to the plan."""
        if self.plan_end < self.packed[L.WORD_PLAN]:
            self.plan[self.plan_end] = value
            self.plan_end += 1
        else:
            self.fault = L.BAD_DIRECTORY

    def reserve(self, count: int) -> int:
        """Return the place of so many more words of the plan. They must not be used if this records a fault."""
        first = self.plan_end
        self.plan_end = self.within(first + count, first, self.packed[L.WORD_PLAN])
        return first

    def peek(self) -> int:
        """Return the directory's next 31 bits, with zeros for any that are beyond its end."""
        index = self.next_bit >> 5
        window = 0
        if index < self.packed[L.WORD_HEADER]:
            window = shifted_right(self.packed[index], self.next_bit & 31)
        if index + 1 < self.packed[L.WORD_HEADER] and self.next_bit & 31 != 0:
            window |= shifted_left(self.packed[index + 1], 32 - (self.next_bit & 31))
        return window & 0x7FFFFFFF

    def read_bits(self, count: int) -> int:
        """Read up to 31 bits, lowest first."""
        value = self.peek() & (0x7FFFFFFF >> (31 - count))
        self.next_bit = self.within(self.next_bit + count, self.next_bit, 32 * self.packed[L.WORD_HEADER])
        return value

    def read_number(self, order: int, most: int) -> int:
        """Read a number from 0 to `most`, in the exponential Golomb code of this order."""
        window = self.peek() | (1 << 30)
        zeros = self.within(top_bit(window & -window), 0, 29 - order)
        self.read_bits(zeros + 1)
        return self.within((((1 << zeros) - 1) << order) + self.read_bits(zeros + order), 0, most)

    def read_signed(self, order: int, most: int) -> int:
        """Read a number from `-most` to `most`."""
        folded = self.read_number(order, 2 * most)
        return (folded >> 1) ^ -(folded & 1)

    def read_literals(self) -> None:
        """Write runs of words. Each word is stored as its difference, by exclusive or, from an earlier one."""
        words = self.packed[L.WORD_INFLATED]
        position = 0
        runs = self.read_number(3, L.MAX_WORDS)
        while runs > 0 and self.fault == L.SOUND:
            position += self.read_number(0, words - position)
            distance = self.read_number(2, position)
            end = position + self.read_number(3, words - position)
            while position < end and self.fault == L.SOUND:
                word = 0
                if self.read_bits(1) != 0:
                    top = self.read_bits(5)
                    word = shifted_left(1, top) | self.read_bits(top)
                if distance != 0:
                    word ^= self.inflated[position - distance]
                self.inflated[position] |= word
                position += 1
            runs -= 1

    def read_codebook(self) -> None:
        """Read a table for each context, and then the models that use them."""
        contexts = self.reserve(L.CLASSES * L.SHADES)
        first = 0
        while first < L.CLASSES and self.fault == L.SOUND:
            end = first + 1 + self.read_number(0, L.CLASSES - 1 - first)
            together = L.SHADES >> self.read_bits(2)
            table = 0
            for shade in range(L.SHADES):
                if shade & (together - 1) == 0:
                    table = self.read_table()
                for number in range(first, end):
                    self.plan[contexts + number * L.SHADES + shade] = table
            first = end
        models = self.read_number(0, L.MAX_GROUPS)
        while models > 0 and self.fault == L.SOUND:
            self.read_model(contexts)
            models -= 1

    def read_table(self) -> int:
        """Read the probabilities of some tokens, and return where the plan has their running sums, from zero to one."""
        tokens = 1 + self.read_number(1, L.MAX_TOKENS - 1)
        table = self.reserve(tokens + 1)
        if self.fault != L.SOUND:
            return 0
        level = L.MAX_LEVEL
        total = 0
        for token in range(tokens):
            if tokens > 1:
                level = self.within(level + self.read_signed(2, L.MAX_LEVEL), 0, L.MAX_LEVEL)
            weight = ((4 + (level & 3)) << (level >> 2)) >> 2
            self.plan[table + token] = weight
            total += weight
        edge = L.PROBABILITY_ONE
        self.plan[table + tokens] = edge
        for back in range(1, tokens):
            edge -= 1 + self.plan[table + tokens - back] * (L.PROBABILITY_ONE - tokens) // total
            self.plan[table + tokens - back] = edge
        self.plan[table] = 0
        return table

    def read_model(self, contexts: int) -> None:
        """Read how each feature of a cell is predicted, and then the arrays that are coded in that way."""
        count = 1 + self.read_number(1, L.MAX_FEATURES - 1)
        record = self.reserve(L.MODEL_CENTRES + count)
        if self.fault != L.SOUND:
            return
        depth = 1 + self.read_bits(4)
        side = 1 + self.read_bits(7)
        self.within((2 * side + 11) * (count + 1), 0, L.RING_SIZE)
        self.plan[record + L.MODEL_CONTEXTS] = contexts
        self.plan[record + L.MODEL_FEATURES] = count
        self.plan[record + L.MODEL_BITS] = depth
        self.plan[record + L.MODEL_SIDE] = side
        self.plan[record + L.MODEL_PREDICTOR] = self.read_bits(1)
        self.plan[record + L.MODEL_SHIFT] = self.read_number(2, L.MEAN_BITS)
        self.plan[record + L.MODEL_START] = self.read_number(4, L.MAX_RESIDUAL)
        for number in range(count):
            centre = (1 << (depth - 1)) + self.read_signed(1, 1 << (depth - 1))
            self.plan[record + L.MODEL_CENTRES + number] = self.within(centre, 0, (1 << depth) - 1)
        for number in range(count):
            self.read_feature(record, number)
        arrays = self.read_number(1, L.MAX_GROUPS)
        while arrays > 0 and self.fault == L.SOUND:
            self.read_array(record)
            arrays -= 1

    def read_feature(self, owner: int, number: int) -> None:
        """Read one feature of the model at `owner`."""
        record = self.reserve(L.FEATURE_TAPS)
        if self.fault != L.SOUND:
            return
        varies = self.read_bits(1)
        self.plan[record + L.FEATURE_VARIES] = varies
        if varies != 0 and self.plan[owner + L.MODEL_PREDICTOR] == L.LINEAR:
            bias = (self.plan[owner + L.MODEL_CENTRES + number] << L.MEAN_BITS) + self.read_signed(3, L.MAX_OFFSET)
            inside = self.read_base()
            first_column = self.read_base()
            first_row = self.read_base()
            for edges in range(4):
                self.plan[record + L.FEATURE_BASES + edges] = (
                    inside + (edges & 1) * first_column + (edges >> 1) * first_row
                )
            self.plan[record + L.FEATURE_BIAS] = bias - self.read_taps(owner, number)
            self.plan[record + L.FEATURE_CODES_END] = self.plan_end
            self.read_taps(owner, number)
            self.plan[record + L.FEATURE_RESIDUALS_END] = self.plan_end
            self.read_taps(owner, number)
            self.plan[record + L.FEATURE_SIZES_END] = self.plan_end
            self.read_taps(owner, number)
        self.plan[record + L.FEATURE_END] = self.plan_end

    def read_base(self) -> int:
        """Read a constant term of a feature's scale."""
        return self.read_number(3, L.MAX_OFFSET >> L.SCALE_BITS) << L.SCALE_BITS

    def read_taps(self, owner: int, number: int) -> int:
        """Read the taps of one sum, and return its value where every code is at its centre.

        In the plan, a tap is its weight times the ring's size, plus its place in the ring relative to the cell.
        """
        count = self.plan[owner + L.MODEL_FEATURES]
        row_words = (self.plan[owner + L.MODEL_SIDE] + 4) * (count + 1)
        place = -1
        weight_sum = 0
        centred = 0
        taps = self.read_number(1, L.MAX_TAPS)
        while taps > 0 and self.fault == L.SOUND:
            place += 1 + self.read_number(2, L.NEIGHBOURS * (count + 1) - 2 - place)
            weight = self.read_signed(5, L.MAX_WEIGHT_SUM - weight_sum)
            weight_sum += abs(weight)
            neighbour = place // (count + 1)
            slot = place % (count + 1)
            if neighbour == 0 and slot >= number:
                self.require_equal(slot, count)
            if slot < count:
                centred += weight * self.plan[owner + L.MODEL_CENTRES + slot]
            up = (neighbour + 2) // 5
            across = (neighbour + 2) % 5 - 2 if up > 0 else -neighbour
            self.append(weight * L.RING_SIZE + ((across * (count + 1) - up * row_words + slot) & L.RING_MASK))
            taps -= 1
        return centred

    def read_array(self, owner: int) -> None:
        """Read where an array's codes go in the inflated file, and the length of each of its tiles."""
        record = self.reserve(L.ARRAY_STEP + 1)
        if self.fault != L.SOUND:
            return
        words = self.packed[L.WORD_INFLATED]
        count = self.plan[owner + L.MODEL_FEATURES]
        columns = 1 + self.read_number(4, L.MAX_SIDE - 1)
        rows = 1 + self.read_number(4, L.MAX_SIDE - 1)
        self.plan[record + L.ARRAY_MODEL] = owner
        self.plan[record + L.ARRAY_FIRST_TILE] = self.tiles_read
        self.plan[record + L.ARRAY_WIDTH] = columns
        self.plan[record + L.ARRAY_HEIGHT] = rows
        self.plan[record + L.ARRAY_WORD] = self.within(self.read_bits(top_bit(words) + 1), 0, words - 1)
        self.plan[record + L.ARRAY_BIT] = self.read_number(0, L.MAX_GAP)
        plane_words = self.read_number(0, words // count)
        cell_bits = self.plan[owner + L.MODEL_BITS] * (count if plane_words == 0 else 1)
        cell_bits += self.read_number(0, L.MAX_GAP)
        row_bits = columns * cell_bits + self.read_number(0, L.MAX_GAP)
        self.within(row_bits >> 5, 0, words // rows)
        self.plan[record + L.ARRAY_PLANE_WORDS] = plane_words
        self.plan[record + L.ARRAY_CELL_BITS] = cell_bits
        self.plan[record + L.ARRAY_ROW_BITS] = row_bits
        self.plan[record + L.ARRAY_STEP] = 0
        if self.plan[owner + L.MODEL_BITS] == L.MAX_CODE_BITS:
            self.plan[record + L.ARRAY_STEP] = self.within(self.read_bits(7), 0, L.MAX_STEP)
        self.codes_left -= self.within((columns * rows + 15) // 16 * count, 0, self.codes_left)

        side = self.plan[owner + L.MODEL_SIDE]
        tiles = ((columns + side - 1) // side) * ((rows + side - 1) // side)
        end = self.tiles_read + self.within(tiles, 0, self.packed[L.WORD_TILES] - self.tiles_read)
        size = 0
        while self.tiles_read < end and self.fault == L.SOUND:
            change = self.read_signed(top_bit(size + 1) * 2 // 3, L.MAX_OFFSET)
            size = self.within(size + change, 0, min(4 * self.packed[L.WORD_FILE] - self.tile_end, L.MAX_OFFSET))
            self.plan[L.TILE_WORDS * self.tiles_read + L.TILE_ARRAY] = record
            self.plan[L.TILE_WORDS * self.tiles_read + L.TILE_BYTE] = self.tile_end
            self.tile_end += size
            self.tiles_read += 1
