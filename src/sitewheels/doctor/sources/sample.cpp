// Strings, containers and an exception, which need libstdc++ and the unwinder.
#include <stdexcept>
#include <string>
#include <vector>

extern "C" int sample(int number) {
    try {
        std::vector<std::string> words(number, std::to_string(number * 21));
        throw std::runtime_error(words.back());
    } catch (const std::exception &error) {
        return std::stoi(error.what());
    }
}
