// Reading rows of trainable tables, and adding to gradients.
//
// Memory serves one 32-byte sector at a time, and a sample's two rows usually share one. So two lanes take a sample's
// two pieces in one instruction, and then the other sample's in the next. All lanes of a warp must call together.
#pragma once
#include "job.cuh"

constexpr int widest(int width, int limit) { return width % limit ? widest(width, limit / 2) : limit; }

INLINE u32 swap_lanes(u32 value) { return __shfl_xor_sync(ALL_LANES, value, 1); }
INLINE float swap_lanes(float value) { return __shfl_xor_sync(ALL_LANES, value, 1); }

// Transposes the 2x2 of (lane, argument).
template <class T> INLINE void trade(T& first, T& second) {
    const bool odd = lane() & 1;
    const T got = swap_lanes(odd ? first : second);
    first = odd ? got : first;
    second = odd ? second : got;
}

// A load or an addition costs the same for one value as for four. So a row of an awkward width goes by the aligned
// fours that it may span, where they are fewer than its own aligned pieces.
constexpr int spanned(int width) { return round_up(width + 4 - widest(width, 4), 4); }
constexpr bool awkward(int width) { return spanned(width) / 4 < width / widest(width, 4); }

// Loads in flight. They are unpacked apart, so that many can start before the first is waited for.
template <class T, int WIDTH, int ROWS> struct Gathered {
    static constexpr bool MOVED = sizeof(T) == 2 && awkward(WIDTH);
    static constexpr int LOADED = MOVED ? spanned(WIDTH) : WIDTH, PIECE = MOVED ? 4 : widest(WIDTH, 16 / sizeof(T));
    static constexpr int PER_WORD = sizeof(T) == 2 && PIECE > 1 ? 2 : 1;
    static constexpr bool TRADED = ROWS == 2 && PIECE == WIDTH && WIDTH * sizeof(T) <= 8;
    u32 words[ROWS][LOADED / PER_WORD], offsets[ROWS];
};

template <int WIDTH, class T, int ROWS>
INLINE Gathered<T, WIDTH, ROWS> gather(const T* tables, const u32 (&offsets)[ROWS]) {
    using G = Gathered<T, WIDTH, ROWS>;
    G gathered;
    u32 at[2] = {offsets[0], offsets[ROWS - 1]};
    if constexpr (G::TRADED) trade(at[0], at[1]);
    UNROLL for (int row = 0; row < ROWS; row++) {
        gathered.offsets[row] = at[row];
        UNROLL for (int i = 0; i < G::LOADED; i += G::PIECE) {
            const T* from = !G::MOVED ? tables + at[row] + i : i < WIDTH ? tables + (at[row] & ~3u) + i : tables + (at[row] + WIDTH - 1 & ~3u);
            load_constant<G::PIECE * sizeof(T)>(gathered.words[row] + i / G::PER_WORD, from);
        }
    }
    return gathered;
}

template <int N> struct Floats { float values[N]; };

template <class T, int WIDTH, int ROWS> INLINE Floats<WIDTH * ROWS> unpack(Gathered<T, WIDTH, ROWS> gathered) {
    using G = Gathered<T, WIDTH, ROWS>;
    if constexpr (G::TRADED) {
        UNROLL for (int i = 0; i < WIDTH / G::PER_WORD; i++) trade(gathered.words[0][i], gathered.words[1][i]);
    }
    UNROLL for (int row = 0; row < ROWS * G::MOVED; row++) {
        u32 (&words)[G::LOADED / G::PER_WORD] = gathered.words[row], offset = gathered.offsets[row];
        UNROLL for (int i = 1; i < G::LOADED / 2; i++) words[i - 1] = offset & 2 ? words[i] : words[i - 1];
        UNROLL for (int i = 0; i < (WIDTH + 1) / 2 * (WIDTH % 2); i++)
            words[i] = (u64(words[least(i + 1, G::LOADED / 2 - 1)]) << 32 | words[i]) >> offset % 2 * 16;
    }
    Floats<WIDTH * ROWS> result;
    UNROLL for (int i = 0; i < WIDTH * ROWS; i++) {
        const u32 bits = gathered.words[i / WIDTH][i % WIDTH / G::PER_WORD];
        result.values[i] = sizeof(T) == 2 ? unpack(bits, i % WIDTH % G::PER_WORD) : __uint_as_float(bits);
    }
    return result;
}

// Integers add up alike in any order. The first word counts 2^-24, and the second what that leaves, in 2^-64.
INLINE void add_exactly(const Job& job, u32 index, float value) {
    const float coarse = rintf(value * 0x1p24f), fine = (value * 0x1p24f - coarse) * 0x1p40f;
    if (!(fabsf(coarse) < 0x1p60f)) {
        job.counters->bad = 1;
        return;
    }
    if (coarse != 0) atomicAdd((u64*)job.exact + 2 * u64(index), u64(i64(coarse)));
    if (fine != 0) atomicAdd((u64*)job.exact + 2 * u64(index) + 1, u64(i64(fine)));
}

// Small tables would make all blocks queue at the same few addresses. Each block has its own replica of those.
// If OPTIONAL, a null `job.gradient` says that the inputs' gradient alone is wanted.
template <bool EXACT, int REPLICA_SIZE, bool OPTIONAL> struct Gradients {
    const Job& job;

    INLINE bool wanted() const { return !OPTIONAL || job.gradient; }

    template <int N> INLINE void add(u32 index, const float* values) const {
        if constexpr (EXACT) {
            UNROLL for (int i = 0; i < N; i++) add_exactly(job, index + i, values[i]);
        } else if (wanted()) {
            atomic_add<N>(job.gradient + index, values);
        }
    }

    INLINE void add_loss(float mine) const {
        const float loss = warp_sum(mine) * job.mean;
        report(job, loss * 0);
        if (lane() || loss == 0) return;
        if constexpr (EXACT) add_exactly(job, job.size, loss);
        else atomic_add<1>(&job.counters->loss, &loss);
    }

    template <int N, bool REPLICATED, int SHIFT> INLINE void add_piece(u32 index, const float* values) const {
        bool any = false;
        UNROLL for (int i = 0; i < N; i++) any |= values[i] != 0;
        if (!any || !wanted()) return;
        if constexpr (REPLICATED) {
            atomic_add<N>(job.replicas + (blockIdx.x * REPLICA_SIZE + index + SHIFT), values);
        } else {
            add<N>(index, values);
            if (job.touched) job.touched[index / 8] = 1;
        }
    }

    template <int WIDTH, bool REPLICATED, int SHIFT, int ROWS>
    INLINE void scatter(const u32 (&offsets)[ROWS], const float (&values)[ROWS * WIDTH]) const {
        constexpr int N = widest(WIDTH, 4), PADDED = spanned(WIDTH);
        if constexpr (VECTOR_ATOMICS && !EXACT && awkward(WIDTH)) {
            UNROLL for (int row = 0; row < ROWS; row++) {
                float moved[PADDED] = {};
                UNROLL for (int i = 0; i < WIDTH; i++) moved[i] = values[row * WIDTH + i];
                UNROLL for (int by = N; by < 4; by *= 2)
                    UNROLL for (int i = PADDED - 1; i >= 0; i--) moved[i] = !(offsets[row] & by) ? moved[i] : i < by ? 0 : moved[i - by];
                scatter_aligned<PADDED, REPLICATED, SHIFT>({offsets[row] & ~3u}, moved);
            }
        } else {
            scatter_aligned<WIDTH, REPLICATED, SHIFT>(offsets, values);
        }
    }

    template <int WIDTH, bool REPLICATED, int SHIFT, int ROWS>
    INLINE void scatter_aligned(const u32 (&offsets)[ROWS], const float (&values)[ROWS * WIDTH]) const {
        constexpr int N = widest(WIDTH, 4);
        UNROLL for (int first = 0; first < ROWS * WIDTH; first += 2 * N) {
            const int second = first + N < ROWS * WIDTH ? first + N : first;
            u32 at[2] = {offsets[first / WIDTH] + first % WIDTH, offsets[second / WIDTH] + second % WIDTH};
            float pieces[2][N];
            UNROLL for (int i = 0; i < N; i++) pieces[0][i] = values[first + i], pieces[1][i] = values[second + i];
            if (second != first) {
                trade(at[0], at[1]);
                UNROLL for (int i = 0; i < N; i++) trade(pieces[0][i], pieces[1][i]);
                add_piece<N, REPLICATED, SHIFT>(at[1], pieces[1]);
            }
            add_piece<N, REPLICATED, SHIFT>(at[0], pieces[0]);
        }
    }

    // By the whole block, after a fence and a barrier. Leaves the replica zero.
    INLINE void merge_replica(u32 begin, u32 end, int shift) const {
        for (u32 index = begin + threadIdx.x; index < end; index += blockDim.x) {
            float* mine = job.replicas + (blockIdx.x * REPLICA_SIZE + index + shift);
            const float value = __uint_as_float(load_coherent(mine));
            if (value != 0) *mine = 0;
            add_piece<1, false, 0>(index, &value);
        }
    }
};
