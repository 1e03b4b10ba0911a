// Runs kernel.hpp, which is a shader turned into C++: main GROUPS_X GROUPS_Y {BINDING FILE}...
// Each file is replaced by its buffer's content after the run.
#include "matrices.hpp"
#include "tiles.hpp"

#include <fstream>
#include <iterator>
#include <string>

thread_local uint3 gl_GlobalInvocationID;
#include "kernel.hpp"

int main(int count, char** words) {
    for (int word = 3; word < count; word += 2) {
        std::ifstream file(words[word + 1], std::ios::binary);
        memory[std::stoi(words[word])].assign(std::istreambuf_iterator<char>(file), {});
    }
    for (uint y = 0; y < std::stoul(words[2]); y++) {
        for (uint first = 0; first < WIDTH * std::stoul(words[1]); first += WIDTH) {
            auto run = [&](uint thread) { kernel(gl_GlobalInvocationID = {first + thread, y, 0}); };
#ifdef HAS_BARRIERS
            run_workgroup(WIDTH, run);
#else
            for (uint thread = 0; thread < WIDTH; thread++) run(thread);
#endif
        }
    }
    for (int word = 3; word < count; word += 2) {
        const std::vector<char>& bytes = memory[std::stoi(words[word])];
        std::ofstream(words[word + 1], std::ios::binary).write(bytes.data(), bytes.size());
    }
}
