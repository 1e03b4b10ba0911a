// Muon's Newton-Schulz iteration, a workgroup to a matrix. On its tall form X, with G = X'X: X = aX + X(bG + cGG).
//
// A thread takes a block of 4 x 4. Small matrices stay in workgroup memory, where each product overwrites an operand.
struct Matrix { offset: u32, outputs: u32, inputs: u32, unused: u32 }
var<storage> matrices: array<Matrix>;
var<storage> second: array<f32>;
var<storage, read_write> parameters: array<f32>;
# include "hyper.wgsl"

const THREADS = 256u;
const ROOM = {{ ROOM }}u;  // Quads of X and G together.
# if local
var<workgroup> scratch: array<vec4f, ROOM>;
fn barrier() { workgroupBarrier(); }
# else
var<storage, read_write> scratch: array<vec4f>;
fn barrier() { storageBarrier(); }
# endif

var<private> thread: u32;
var<private> across: u32;  // Quads in a row, of either matrix.

// Each vector of the result is a row.
fn block(start: u32, down: u32, right: u32) -> mat4x4f {
    let at = start + 4u * down * across + right;
    return mat4x4f(scratch[at], scratch[at + across], scratch[at + 2u * across], scratch[at + 3u * across]);
}

// result = own * a + factor * a b, or with `gram`, a'b.
fn product(result: u32, own: f32, factor: f32, a: u32, b: u32, height: u32, depth: u32, gram: bool) {
    for (var first = 0u; first < height * across; first += THREADS) {
        let down = (first + thread) / across;
        let right = (first + thread) % across;
        var sum = mat4x4f();
        if down < height {
            for (var k = 0u; k < depth; k++) {
                var left = block(a, select(down, k, gram), select(k, down, gram));
                if gram { left = transpose(left); }
                sum += block(b, k, right) * left;
            }
            sum = own * block(a, down, right) + factor * sum;
        }
        # if local
        barrier();
        # endif
        if down < height {
            # for i in range(4)
            scratch[result + (4u * down + {{ i }}u) * across + right] = sum[{{ i }}];
            # endfor
        }
    }
    barrier();
}

// Where an element of the tall form lies among the parameters, or 0xffffffff in the padding.
fn place(matrix: Matrix, quad: u32, i: u32) -> u32 {
    var at = vec2u(quad / across, 4u * (quad % across) + i);
    if matrix.outputs <= matrix.inputs { at = at.yx; }
    return select(0xffffffffu, matrix.offset + at.x * matrix.inputs + at.y, at.x < matrix.outputs && at.y < matrix.inputs);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) index: u32) {
    let matrix = matrices[group.x];
    thread = index;
    across = (min(matrix.outputs, matrix.inputs) + 3u) / 4u;
    let height = (max(matrix.outputs, matrix.inputs) + 3u) / 4u;
    let quads = 4u * height * across;
    var x = {{ "0u" if local else "2u * ROOM * group.x" }};
    var next = x + {{ "0u" if local else "ROOM" }};
    let gram = x + quads;
    let mixed = next + quads;

    var squares = 0.0;
    for (var i = thread; i < matrix.outputs * matrix.inputs; i += THREADS) {
        squares += second[matrix.offset + i] * second[matrix.offset + i];
    }
    scratch[x + thread] = vec4f(squares);
    for (var apart = THREADS / 2u; apart != 0u; apart /= 2u) {
        barrier();
        if thread < apart { scratch[x + thread] += scratch[x + thread + apart]; }
    }
    barrier();
    let shrink = select(0.0, inverseSqrt(scratch[x].x), scratch[x].x > {{ LEAST_SQUARES | literal }});
    barrier();
    for (var quad = thread; quad < quads; quad += THREADS) {
        var values = vec4f();
        # for i in range(4)
        if place(matrix, quad, {{ i }}u) != 0xffffffffu { values[{{ i }}] = second[place(matrix, quad, {{ i }}u)]; }
        # endfor
        scratch[x + quad] = values * shrink;
    }
    barrier();

    for (var iteration = 0u; iteration < {{ STEPS }}u; iteration++) {
        product(gram, 0.0, 1.0, x, x, across, height, true);
        product(mixed, {{ factors[1] }}, {{ factors[2] }}, gram, gram, across, across, false);
        product(next, {{ factors[0] }}, 1.0, x, mixed, height, across, false);
        let done = next;
        next = x;
        x = done;
    }

    if !step_is_good() { return; }
    let step = counters.step;
    var rate: f32;
    {{ assign(rate=rate) | indent }}
    rate *= sqrt(max(1.0, f32(matrix.outputs) / f32(matrix.inputs)));
    for (var i = thread; i < 4u * quads; i += THREADS) {
        let at = place(matrix, i / 4u, i % 4u);
        if at != 0xffffffffu { parameters[at] -= rate * scratch[x + i / 4u][i % 4u]; }
    }
}
