// A guest whose one operator, `act`, does what each sample's `label` says. faults_test.go has the
// same list. A label that is not in it is incremented.
#include <stdint.h>

enum {
  LOOP = -100, RECURSE_WIDE, RECURSE_DEEP, FILL_FOREVER, FILL_HUGE, GROW_MEMORY, GROW_TABLE, TRAP, DIVIDE, PANIC, FAIL,
  BAD_TABLE, BAD_OFFSET, BAD_LENGTH, BAD_SHAPE, BAD_ORIGIN, BAD_DTYPE, BAD_NAME, BAD_TEXT, BAD_INDEX, NO_REPLY,
  BIG_OUTPUT, BIG_TABLE, FLOOD, LEAK, COUNT_CALLS, ADDRESS, PRINT_AND_EXIT, PROBE_WASI, SLOW_IMPORT,
};

#define EXPORT(name) __attribute__((export_name(name)))
#define IMPORT(module, name) __attribute__((import_module(module), import_name(name)))
#define WASI(name) IMPORT("wasi_snapshot_preview1", name)
#define PACKED __attribute__((packed))

typedef struct PACKED { char magic[4]; uint32_t version, samples, size; } Table;
typedef struct PACKED { uint64_t seed; uint32_t origin, fields, key_length; char key[]; } Sample;
typedef struct PACKED { uint32_t name_length; char name[5]; uint8_t kind, dtype, role, rank; uint64_t offset, length; } Label;

#ifndef ABI
#define ABI "cedar_v1"
#endif
IMPORT(ABI, "reply") int reply(Table *);
IMPORT(ABI, "fail") void fail(int, const char *, int);
IMPORT(ABI, "panic") void panic(const char *, int, const char *, int, int);
IMPORT(ABI, "log") void log_line(int, const char *, int);
WASI("fd_write") int fd_write(int, const void *, int, int *);
WASI("fd_prestat_get") int fd_prestat_get(int, void *);
WASI("environ_sizes_get") int environ_sizes_get(int *, int *);
WASI("clock_time_get") int clock_time_get(int, int64_t, int64_t *);
WASI("random_get") int random_get(void *, int);
WASI("proc_exit") void proc_exit(int);

#ifndef KIND
#define KIND "map"
#endif
EXPORT("cedar_specs") const char *specs(void) {
  return "{\"operators\": [{\"name\": \"act\", \"kind\": \"" KIND "\", \"reads\": [{\"field\": \"label\"}],"
         " \"writes\": [{\"field\": \"label\", \"dtype\": \"int64\"}]}]}";
}

static char scratch[1 << 20], input[1 << 18];
static volatile int sink;
static int calls, setups;

EXPORT("cedar_buffer") void *buffer(uint32_t size) { return size <= sizeof input ? input : (void *)-8; }
EXPORT("cedar_setup") void setup(int step, int op, uint64_t salt, Table *params) {
  if (step != setups++) __builtin_trap();
}

#ifdef START
EXPORT("_initialize") void initialize(void) { START; }
#endif

__attribute__((optnone, noinline)) static int wide(int n) { return n ? wide(n - 1) + wide(n - 1) : 1; }
__attribute__((optnone, noinline)) static int deep(int n) { return deep(n + 1) + 1; }

static void grow_table(void) {
  __asm__ volatile(".tabletype __indirect_function_table, funcref\n"
                   "ref.null_func\n i32.const 5000\n table.grow __indirect_function_table\n drop");
}

// It sets a bit for each thing that WASI offers: a folder, a variable, a clock past 2023.
static int64_t probe_wasi(void) {
  int variables, size;
  int64_t now;
  environ_sizes_get(&variables, &size);
  clock_time_get(0, 0, &now);
  return (fd_prestat_get(3, scratch) == 0) | (variables > 0) << 1 | (now > 1700000000000000000) << 2;
}

static void print(const char *text, int length) {
  struct { const char *text; int length; } vector = {text, length};
  fd_write(2, &vector, 1, &length);
}

static Table *act(Table *table, Sample *sample, Label *label) {
  int64_t *value = (int64_t *)(uintptr_t)label->offset;
  switch (*value) {
  case LOOP: for (;;) sink++;
  case RECURSE_WIDE: wide(60); break;
  case RECURSE_DEEP: deep(0); break;
  case FILL_FOREVER: for (;;) __builtin_memset(scratch, sink, sizeof scratch);
  case FILL_HUGE: __builtin_memset(scratch, 1, 0xf0000000 + sink); break;
  case GROW_MEMORY: while (__builtin_wasm_memory_grow(0, 16) != -1) {} break;
  case GROW_TABLE: for (;;) grow_table();
  case TRAP: __builtin_trap();
  case DIVIDE: sink = 7 / (int64_t)sink + 7 % (*value - DIVIDE + sink); break;
  case PANIC: panic("oh\x1b[2Jno", 8, "a.c", 3, 14); break;
  case FAIL: fail(sample->origin, "refused", 7); break;
  case BAD_TABLE: return (Table *)-4;
  case BAD_OFFSET: label->offset = 1ull << 40; break;
  case BAD_LENGTH: label->length = -1; break;
  case BAD_SHAPE: label->rank = 9; break;
  case BAD_ORIGIN: sample->origin = 1 << 30; break;
  case BAD_DTYPE: label->dtype = 12; break;
  case BAD_NAME: label->name[0] = 't'; break;
  case BAD_TEXT: log_line(1, scratch, -1); break;
  case BAD_INDEX: fail(-1, "", 0); break;
  case NO_REPLY: return 0;
  case BIG_OUTPUT: // The caller sends a vector, which becomes a larger one.
    label->offset = (uintptr_t)scratch & ~7;
    label->length = sizeof scratch;
    *(uint32_t *)(label + 1) = sizeof scratch / 8;
    break;
  case BIG_TABLE: table->size = 200000; break;
  case FLOOD: for (int i = 0; i < 1000; i++) log_line(1, "line", 4); break;
  case LEAK: __builtin_wasm_memory_grow(0, 20); break;
  case COUNT_CALLS: *value = calls == 1 ? COUNT_CALLS : calls; break;
  case ADDRESS: *(int64_t *)(value + 1) += (uintptr_t)value; break;
  case PRINT_AND_EXIT: print("out of ", 7); print("luck\n", 5); proc_exit(2); break;
  case PROBE_WASI: *value = probe_wasi(); break;
  case SLOW_IMPORT: for (;;) random_get(scratch, sizeof scratch);
  default: ++*value;
  }
  return table;
}

EXPORT("cedar_run") void run(int step, Table *request) {
  Table *results;
  calls++;
  do {
    results = request;
    Sample *sample = (Sample *)(request + 1);
    for (uint32_t i = 0; i < request->samples && results == request; i++) {
      Label *label = (Label *)(sample->key + sample->key_length);
      Sample *next = (Sample *)((uint32_t *)(label + 1) + label->rank);
      results = act(request, sample, label);
      sample = next;
    }
  } while (results && reply(results) >= 0);
}
