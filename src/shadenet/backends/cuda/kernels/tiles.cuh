// Products on tensor cores, for a team of four warps and a tile of 64 samples. Warp w owns rows 16w to 16w + 15.
//
// In memory, a matrix is made of 8x8 cores of 128 bytes, which both mma.sync and wgmma read in either direction.
// A tile's feature f of sample s lies at f / 8 * GROUP + s * 16 + f % 8 * 2.
#pragma once
#include "scalar.cuh"

constexpr int CORE = 128, GROUP = 8 * CORE;

// Without this, the compiler adds each constant to a thread's offset before the loop, and holds all those sums.
INLINE u32 afresh(u32 offset) {
    forget(offset);
    return offset;
}

INLINE int team_warp() { return threadIdx.x / 32 % 4; }

// Where a thread's sum number i lies in a product. Sums 2w and 2w + 1 pack into word w of the next product's operand.
INLINE int row_of(int i) { return lane() / 4 + i / 2 % 2 * 8; }
INLINE int column_of(int i) { return i / 4 * 8 + lane() % 4 * 2 + i % 2; }

template <int WIDTH> struct Tile {
    u32 words[WIDTH / 4];

    static INLINE u32 own_word() { return afresh(team_warp() * 2 * CORE + lane() * 4); }
    static INLINE u32 own_row() { return afresh(lane() / 16 * GROUP + team_warp() * 2 * CORE + lane() % 16 * 16); }
    static constexpr int core(int w) { return w / 2 * GROUP + w % 2 * CORE; }

    template <bool SHARED> INLINE void load(const u8* from) {
        from += SHARED ? own_row() : own_word();
        UNROLL for (int w = 0; w < WIDTH / 4; w += SHARED ? 4 : 1) {
            if constexpr (SHARED) load_matrices<false>(words + w, from + core(w));
            else words[w] = load_coherent(from + core(w));
        }
    }

    template <bool WHOLE_MATRICES> INLINE void store(u8* to) const {
        to += WHOLE_MATRICES ? own_row() : own_word();
        UNROLL for (int w = 0; w < WIDTH / 4; w += WHOLE_MATRICES ? 4 : 1) {
            if constexpr (WHOLE_MATRICES) store_matrices(to + core(w), words + w);
            else *(u32*)(to + core(w)) = words[w];
        }
    }

    template <int AT, int N> INLINE void place(const Tile<N>& part) {
        UNROLL for (int w = 0; w < N / 4; w++) words[AT / 4 + w] = part.words[w];
    }

    // In an order that only the thread that saves them reads again.
    using Quad = Vector<u32, 4>;
    static INLINE Quad* own_quads(u8* record) { return (Quad*)(record + afresh(threadIdx.x % 128 * 16)); }

    INLINE void save(u8* record) const {
        Quad* quads = own_quads(record);
        UNROLL for (int w = 0; w < WIDTH / 4; w += 4) quads[w * 32] = {words[w], words[w + 1], words[w + 2], words[w + 3]};
    }

    INLINE void restore(u8* record) {
        const Quad* quads = own_quads(record);
        UNROLL for (int w = 0; w < WIDTH / 4; w += 4) {
            const Quad quad = quads[w * 32];
            UNROLL for (int i = 0; i < 4; i++) words[w + i] = quad.at[i];
        }
    }
};

// The right side of a product, with the steps in bytes from core to core.
struct Operand {
    const u8* start;
    int k_step, n_step;
    int offset = 0;  // Kept apart from `start`, so that all descriptors are one register plus a constant.

    INLINE Operand from(int n) const { return {start, k_step, n_step, offset + n / 8 * n_step}; }

    INLINE u64 descriptor(int k) const {
        const u32 base = shared_address(shared_memory()) / 16 + u32(start - shared_memory()) / 16;
        const u32 low = base + ((offset + k / 8 * k_step) / 16 + (k_step / 16 << 16));
        return u64(n_step / 16) << 32 | low;
    }

    // The same, from this lane's place in the first four cores.
    template <bool SHARED> INLINE Operand own() const {
        return {start + offset + afresh(SHARED ? lane() / 8 % 2 * k_step + lane() / 16 * n_step + lane() % 8 * 16 : lane() * 4), k_step, n_step};
    }
};

// With COUNT left operands, `pitch` words apart, the right one is loaded once for all.
template <int N, bool TRANSPOSE, bool SHARED, int COUNT = 1>
INLINE void warp_step(float* sums, const u32* a, Operand own, int k, int pitch = 0) {
    UNROLL for (int n = 0; n < N; n += 16) {
        const u8* corner = own.start + (k / 8 * own.k_step + n / 8 * own.n_step);
        u32 b[4];
        if constexpr (SHARED) {
            load_matrices<TRANSPOSE>(b, corner);
        } else {
            // The two directions load in different ways, or ptxas would keep a whole matrix from one for the other.
            UNROLL for (int m = 0; m < 4; m++) {
                const u32* pair = (const u32*)(corner + (m % 2 * own.k_step + m / 2 * own.n_step));
                if constexpr (TRANSPOSE) b[m] = *pair;
                else load_constant<4>(b + m, pair);
            }
            UNROLL for (int m = 0; m < 4 * TRANSPOSE; m++) b[m] = transpose_matrix(b[m]);
        }
        UNROLL for (int i = 0; i < COUNT; i++) {
            warp_multiply(sums + (i * N + n) / 2, a + i * pitch, b);
            if (n + 8 < N) warp_multiply(sums + (i * N + n) / 2 + 4, a + i * pitch, b + 2);
        }
    }
}

// Waits for every product so far.
template <bool WGMMA, int COUNT> INLINE void settle(float* sums) {
    if constexpr (WGMMA) {
        group_wait<0>();
        UNROLL for (int i = 0; i < COUNT; i++) forget(sums[i]);
    }
}

// sums = a b, plus sums if ADD. They are ready after `settle`. Without WGMMA, `a` may be COUNT tiles side by side.
template <bool WGMMA, bool SHARED, int N, bool ADD, bool TRANSPOSE, int COUNT = 1, int K>
INLINE void multiply(float* sums, const Tile<K>& a, Operand b) {
    // wgmma does not read these zeros, but left undefined, the sums of different products may be merged into one.
    UNROLL for (int i = 0; i < COUNT * N / 2 * !ADD; i++) sums[i] = 0;
    if constexpr (WGMMA) {
        group_begin();
        repeat<N, 64>([&](auto first) {
            constexpr int AT = first.value, PART = least(N - AT, 64);
            const Operand part = b.from(AT);
            group_multiply<PART, ADD, TRANSPOSE>(sums + AT / 2, a.words, part.descriptor(0));
            UNROLL for (int k = 16; k < K; k += 16)
                group_multiply<PART, true, TRANSPOSE>(sums + AT / 2, a.words + k / 4, part.descriptor(k));
        });
        group_commit();
    } else {
        const Operand own = b.own<SHARED>();
        UNROLL for (int k = 0; k < K / COUNT; k += 16) {
            if (!SHARED && k % 32 == 0) hold_order(u32(u64(b.start)) + k + 4 * TRANSPOSE);
            warp_step<N, TRANSPOSE, SHARED, COUNT>(sums, a.words + k / 4, own, k, K / COUNT / 4);
        }
    }
}

// sums[i, j] += the sum over a tile's samples of a's feature i times b's feature j. Rows from `rows` on mean nothing.
template <bool WGMMA, int N> INLINE void correlate(float* sums, Operand a, int rows, Operand b) {
    if constexpr (WGMMA) {
        group_begin();
        constexpr int STEP = N % 128 ? 64 : 128;
        repeat<N, STEP>([&](auto first) {
            constexpr int AT = first.value;
            UNROLL for (int k = 0; k < 64; k += 16)
                group_accumulate<least(N - AT, STEP)>(sums + AT / 2, a.descriptor(k), b.from(AT).descriptor(k));
        });
        group_commit();
    } else if (team_warp() * 16 < rows) {
        const Operand own = b.own<true>();
        const u8* left = a.start + a.offset + afresh((team_warp() * 2 + lane() / 8 % 2) * GROUP + lane() / 16 * CORE + lane() % 8 * 16);
        UNROLL for (int k = 0; k < 64; k += 16) {
            u32 words[4];
            load_matrices<true>(words, left + k * 16);
            warp_step<N, true, true>(sums, words, own, k);
        }
    }
}

// A core of ones, as every core of an operand, makes `correlate` add up a bias's gradient.
INLINE void fill_ones(u8* core) {
    if (threadIdx.x < CORE / 4) ((u32*)core)[threadIdx.x] = pack(1, 1);
}
