// Keeps a generator and an allocator between calls, as Rust's crates do. It replaces each label by a number.
#include <stdint.h>

#define EXPORT(name) __attribute__((export_name(name)))

__attribute__((import_module("cedar_v1"), import_name("reply"))) int reply(void *results);
__attribute__((import_module("env"), import_name("__getrandom_v03_custom"))) int getrandom(void *into, uint32_t length);

__asm__(".globaltype calls, i32\ncalls:");

static uint32_t count_call(void) {
  uint32_t n;
  __asm__ volatile("global.get calls\ni32.const 1\ni32.add\nglobal.set calls\nglobal.get calls\nlocal.set %0" : "=r"(n));
  return n;
}

EXPORT("cedar_specs") const char *specs(void) {
  return "{\"operators\": [{\"name\": \"draw\", \"kind\": \"map\", \"deterministic\": true,"
         " \"reads\": [{\"field\": \"label\"}], \"writes\": [{\"field\": \"label\", \"same_type\": true}]}]}";
}

static void *add_page(void) { return (void *)(__builtin_wasm_memory_grow(0, 1) << 16); }

EXPORT("cedar_buffer") void *buffer(uint32_t size) { return add_page(); }

static uint64_t from_setup, generator;

EXPORT("cedar_setup") void setup(int step, int op, uint64_t salt, void *params) {
  if (!from_setup) getrandom(&from_setup, 8);
}

EXPORT("cedar_run") void run(int step, char *request) {
  // The table's one value has no dimensions, so its address and length end the table.
  uint32_t size = ((uint32_t *)request)[3], address;
  __builtin_memcpy(&address, request + size - 16, 4);
#ifdef KEPT // The generator is that of set-up, and only one draw in KEPT has an effect.
  *(uint64_t *)address = ++from_setup % KEPT == 0;
  reply(request);
  return;
#endif
  if (!generator) getrandom(&generator, 8);
  volatile uint64_t *fresh = add_page();
  *(uint64_t *)address = generator++ + from_setup + (*fresh)++ + count_call();
  reply(request);
}
