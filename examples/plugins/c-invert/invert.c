// A whole plugin with no SDK and no libc. docs/reference/wasm-abi.md explains each part.
//
//   clang --target=wasm32 -O2 -msimd128 -nostdlib -Wl,--no-entry -o plugin.wasm invert.c
#include <stdint.h>

#define EXPORT(name) __attribute__((export_name(name)))
#define PACKED __attribute__((packed))

// The parts of a table. It has no padding.
typedef struct PACKED { char magic[4]; uint32_t version, samples, size; } Table;
typedef struct PACKED { uint64_t seed; uint32_t origin, fields; } Sample;
typedef struct PACKED { uint32_t length; char bytes[]; } Text;
typedef struct PACKED { uint8_t kind, dtype, role, rank; uint64_t offset, length; uint32_t dims[]; } Value;

__attribute__((import_module("cedar_v1"), import_name("reply"))) int reply(Table *results);

EXPORT("cedar_specs") const char *specs(void) {
  return "{\"operators\": [{\"name\": \"invert\", \"doc\": \"Inverts a uint8 image.\", \"kind\": \"map\","
         " \"reads\": [{\"field\": \"image\", \"kind\": \"tensor\", \"dtype\": \"uint8\"}],"
         " \"writes\": [{\"field\": \"image\", \"same_type\": true}],"
         " \"deterministic\": true, \"pointwise\": true}]}";
}

// Nothing else allocates, so the host's buffer is simply the rest of the memory.
EXPORT("cedar_buffer") void *buffer(uint32_t size) {
  extern char __heap_base;
  uint32_t pages = ((uintptr_t)&__heap_base + size) / 65536 + 1;
  uint32_t have = __builtin_wasm_memory_size(0);
  if (pages > have) __builtin_wasm_memory_grow(0, pages - have);
  return &__heap_base;
}

// One operator with no parameters has nothing to prepare.
EXPORT("cedar_setup") void setup(int step, int op, uint64_t salt, Table *params) {}

static void *after(Text *text) { return text->bytes + text->length; }

static void invert(uint8_t *pixels, uint32_t length) {
  for (uint32_t i = 0; i < length; i++) pixels[i] = 255 - pixels[i];
}

EXPORT("cedar_run") void run(int step, Table *request) {
  do {
    Sample *sample = (Sample *)(request + 1);
    for (uint32_t i = 0; i < request->samples; i++) {
      Text *key = (Text *)(sample + 1);
      Value *image = after(after(key)); // The one field follows its name.
      invert((uint8_t *)(uintptr_t)image->offset, image->length);
      sample = (Sample *)(image->dims + image->rank);
    }
  } while (reply(request) >= 0); // The work was in place, so the request describes the results.
}
