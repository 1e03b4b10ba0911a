// Barriers and GL_KHR_cooperative_matrix, with subgroups of 32. The first thread of a subgroup holds its whole tile.
#include <barrier>
#include <mutex>
#include <thread>

inline thread_local uint gl_LocalInvocationIndex, gl_SubgroupID;
inline std::mutex turn;
inline std::barrier<>* meeting;

inline void barrier() {
    turn.unlock();
    meeting->arrive_and_wait();
    turn.lock();
}

// One thread runs at a time, from one barrier to the next.
template <class Body> void run_workgroup(uint width, Body body) {
    std::barrier<> all(width);
    meeting = &all;
    std::vector<std::jthread> threads;
    for (uint number = 0; number < width; number++) {
        threads.emplace_back([=] {
            std::lock_guard held(turn);
            gl_LocalInvocationIndex = number, gl_SubgroupID = number / 32;
            body(number);
        });
    }
}

enum { gl_ScopeSubgroup, gl_MatrixUseA, gl_MatrixUseB, gl_MatrixUseAccumulator };
constexpr Layout gl_CooperativeMatrixLayoutRowMajor = ROWS, gl_CooperativeMatrixLayoutColumnMajor = COLUMNS;

template <class T, int, int M, int N, int USE> struct coopmat {
    vector<T, M * N> values;

    coopmat() = default;
    explicit coopmat(float value) : values(value) {}

    // Calls `visit` with each element and its place in an array, whose start and stride count that array's own elements.
    template <class Array, class Visit> void each(Array& array, uint first, uint stride, Layout layout, Visit visit) {
        constexpr uint size = sizeof array[0], per = size / sizeof(T);
        assert(first * size % 16 == 0 && stride * size % 16 == 0);
        for (uint i = 0; gl_LocalInvocationIndex % 32 == 0 && i < M * N; i++) {
            uint line = layout == ROWS ? i / N : i % N, within = layout == ROWS ? i % N : i / N;
            uint index = first + line * stride + within / per;
            if constexpr (std::is_array_v<Array>) assert(index < std::size(array));
            visit(values[i], reinterpret_cast<T*>(&array[index])[within % per]);
        }
    }
};

void coopMatLoad(auto& tile, auto& array, uint first, uint stride, Layout layout) {
    tile.each(array, first, stride, layout, [](auto& own, auto& stored) { own = stored; });
}

void coopMatStore(auto& tile, auto& array, uint first, uint stride, Layout layout) {
    tile.each(array, first, stride, layout, [](auto& own, auto& stored) { stored = own; });
}

template <int SCOPE, int M, int K, int N>
auto coopMatMulAdd(coopmat<half, SCOPE, M, K, gl_MatrixUseA> a, coopmat<half, SCOPE, K, N, gl_MatrixUseB> b,
    coopmat<float, SCOPE, M, N, gl_MatrixUseAccumulator> sums) {
    for (int i = 0; gl_LocalInvocationIndex % 32 == 0 && i < M * N; i++) {
        for (int k = 0; k < K; k++) sums.values[i] += float(a.values[i / N * K + k]) * float(b.values[k * N + i % N]);
    }
    return sums;
}
