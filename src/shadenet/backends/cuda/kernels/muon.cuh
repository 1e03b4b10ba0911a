// Muon's Newton-Schulz iteration by one block, on the wide form X of a matrix: X = aX + (bG + cGG)X, where G = XX'.
#pragma once
#include "product.cuh"
#include "rules.cuh"

INLINE float inverse_norm(const float* values, int count) {
    float* partial = (float*)shared_memory();
    float squares = 0;
    _Pragma("unroll 8") for (int i = threadIdx.x; i < count; i += THREADS) squares += values[i] * values[i];
    squares = warp_sum(squares);
    if (lane() == 0) partial[threadIdx.x / 32] = squares;
    __syncthreads();
    squares = 0;
    for (int warp = 0; warp < THREADS / 32; warp++) squares += partial[warp];
    __syncthreads();
    return squares > LEAST_SQUARES ? 1 / sqrtf(squares) : 0;
}

// Rows of halves in shared memory. Eight spare columns keep eight rows in different banks.
struct Halves {
    u16* data;
    int pitch;

    INLINE u16& at(int row, int column) const { return data[row * pitch + column]; }
};

// out = own * base + factor * a b, where b is given by rows if BY_ROWS and else by columns.
template <bool BY_ROWS>
INLINE void half_product(Halves out, float own, Halves base, float factor, Halves a, Halves b, int rows, int columns, int depth) {
    for (int tile = threadIdx.x / 32; tile < rows / 16 * (columns / 16); tile += THREADS / 32) {
        const int top = tile % (rows / 16) * 16, left = tile / (rows / 16) * 16;
        float sums[8] = {};
        _Pragma("unroll 4") for (int k = 0; k < depth; k += 16) {
            u32 first[4], second[4];
            load_matrices<false>(first, &a.at(top + lane() % 16, k + lane() / 16 * 8));
            if constexpr (BY_ROWS) load_matrices<true>(second, &b.at(k + lane() % 16, left + lane() / 16 * 8));
            else load_matrices<false>(second, &b.at(left + lane() / 16 * 8 + lane() % 8, k + lane() / 8 % 2 * 8));
            warp_multiply(sums, first, second);
            warp_multiply(sums + 4, first, second + 2);
        }
        UNROLL for (int w = 0; w < 4; w++) {
            const int row = top + lane() / 4 + w % 2 * 8, column = left + w / 2 * 8 + lane() % 4 * 2;
            const u32 old = own != 0 ? (u32&)base.at(row, column) : 0;
            (u32&)out.at(row, column) = pack(own * unpack(old, 0) + factor * sums[2 * w], own * unpack(old, 1) + factor * sums[2 * w + 1]);
        }
    }
    __syncthreads();
}

// Orthogonalises an [OUTPUTS, INPUTS] matrix, and calls finish with the function from (output, input) to the result.
template <int OUTPUTS, int INPUTS, class Finish> INLINE void orthogonalise(const float* direction, float* scratch, Finish finish) {
    constexpr bool TALL = OUTPUTS > INPUTS;
    constexpr int ROWS = TALL ? INPUTS : OUTPUTS, COLUMNS = TALL ? OUTPUTS : INPUTS, COUNT = OUTPUTS * INPUTS;
    const float shrink = inverse_norm(direction, COUNT);
    if constexpr (TENSOR_MUON) {
        constexpr int M = round_up(ROWS, 16), N = round_up(COLUMNS, 16);
        Halves x = {(u16*)shared_memory(), N + 8}, next = {x.data + M * (N + 8), N + 8};
        const Halves gram = {next.data + M * (N + 8), M + 8}, mix = {gram.data + M * (M + 8), M + 8};
        _Pragma("unroll 8") for (int at = threadIdx.x; at < M * N; at += THREADS) {
            const int i = at / N, j = at % N;
            x.at(i, j) = pack(i < ROWS && j < COLUMNS ? direction[TALL ? j * INPUTS + i : i * INPUTS + j] * shrink : 0, 0);
        }
        __syncthreads();
        _Pragma("unroll 1") for (int step = 0; step < SCHULZ_STEPS; step++) {
            half_product<false>(gram, 0, gram, 1, x, x, M, M, N);
            half_product<false>(mix, SCHULZ_B, gram, SCHULZ_C, gram, gram, M, M, M);
            half_product<true>(next, SCHULZ_A, x, 1, mix, x, M, N, M);
            const Halves done = next;
            next = x, x = done;
        }
        finish([&](int output, int input) { return unpack(TALL ? x.at(input, output) : x.at(output, input), 0); });
    } else {
        Matrix x = {scratch, TALL ? 1 : INPUTS, TALL ? INPUTS : 1}, next = {scratch + COUNT, x.row_step, x.column_step};
        const Matrix gram = {scratch + 2 * COUNT, ROWS, 1}, mix = {scratch + 3 * COUNT, ROWS, 1};
        for (int at = threadIdx.x; at < COUNT; at += THREADS) scratch[at] = direction[at] * shrink;
        _Pragma("unroll 1") for (int step = 0; step < SCHULZ_STEPS; step++) {
            product<THREADS>(ROWS, ROWS, COLUMNS, x, x.transposed(), [&](int i, int j, float sum) { gram.at(i, j) = sum; });
            product<THREADS>(ROWS, ROWS, ROWS, gram, gram, [&](int i, int j, float sum) {
                mix.at(i, j) = SCHULZ_B * gram.at(i, j) + SCHULZ_C * sum;
            });
            product<THREADS>(ROWS, COLUMNS, ROWS, mix, x, [&](int i, int j, float sum) { next.at(i, j) = SCHULZ_A * x.at(i, j) + sum; });
            const Matrix done = next;
            next = x, x = done;
        }
        finish([&](int output, int input) { return x.data[output * INPUTS + input]; });
    }
}
