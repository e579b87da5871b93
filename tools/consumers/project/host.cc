// Loads the library that its argument names, and runs migrate() there. It knows nothing of weft.

#include <dlfcn.h>

#include <cstdio>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  void* library = dlopen(argv[1], RTLD_NOW);
  void* migrate = library != nullptr ? dlsym(library, "migrate") : nullptr;
  if (migrate == nullptr) {
    std::fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  return reinterpret_cast<int (*)()>(migrate)();
}
