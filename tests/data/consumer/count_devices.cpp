#include <cstdio>
#include <verbena/node.hpp>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  std::printf("%zu\n", verbena::node::read({.root = argv[1], .use_kernel = false}).devices.size());
}
